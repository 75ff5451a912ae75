"""A whole agent in a fleet of real processes."""

import json
import re
import urllib.request

from cloud_aggregator.fleet.status import fleet_status
from driver_models.bundle import Bundle
from driver_models.datasets.synthetic import Habits, synthetic_clips
from tests.support.events import sign_in
from tests.support.programs import agent, aggregator, eventually
from vehicle_agent.serving.profile import profile_of


def profile(unit):
    return profile_of(unit.folder / "state", "default")


def test_a_personal_model_goes_live_without_a_gap_and_a_rollback_undoes_it(
    fleet, browser, tmp_path
):
    clips = synthetic_clips("subtle", Habits(12, 2), 100, seed=0)
    unit = fleet.add_unit("van-1", clips, days=30, cabin={"source": "synthetic:"})
    fleet.add_unit("parked", [])
    fleet.serve("--quorum=1", "--min-clips=10", "--deadline-hours=0", "--repeat-rounds=1")
    unit.start()
    eventually(
        lambda: (
            unit.prediction()["model"] == profile(unit).read().live
            and fleet.store.current().round > 2
        ),
        300,
    )
    assert (unit.folder / "state/fleet/certificate.pem").exists()  # renewed, as 30 days is soon

    page = browser.new_page()
    url, password = f"http://127.0.0.1:{fleet.page_port}", fleet.state / "admin-password"
    sign_in(page, f"{url}/rounds", password.read_text().strip())
    assert "already approved" in page.inner_text("#intention")
    eventually(lambda: page.goto(f"{url}/vehicles") and "version" in page.inner_text("#vehicles"))
    assert re.search(
        r"van-1\tonline.*\t(personal, from )?version \d", page.inner_text("#vehicles"), re.S
    )
    with urllib.request.urlopen(f"{url}/metrics") as metrics:
        assert b"foreglance_online 1.0" in metrics.read()

    fleet.kill("aggregator")
    personal = profile(unit).read().live
    unit.stop()
    assert len({each["model"] for each in unit.recorded("predictions")}) > 1
    assert [each["t"] for each in unit.recorded("predictions")] == list(
        range(1, len(unit.recorded("predictions")) + 1)
    )

    aggregator("rollback", "--to=1", "--state", fleet.state)
    aggregator("export", "--state", fleet.state, "--out", tmp_path / "exported")
    restored = Bundle.load(tmp_path / "exported")
    assert "non-commercial" in restored.terms
    unit.config.write_text(unit.config.read_text() + "[learning]\nenabled = false\n")
    fleet.serve("--quorum=2")
    unit.start()
    eventually(lambda: profile(unit).read().live == restored.id, 300)
    assert profile(unit).read().personal is None
    assert not profile(unit).model(personal).exists() or personal == restored.id


def test_a_vehicle_in_a_fleet_from_scratch_is_silent_even_before_its_first_notice(fleet):
    fleet.serve("--from-scratch")
    fleet.kill("aggregator")
    fleet.kill("broker")
    unit = fleet.add_unit("van-1", [], cabin={"source": "synthetic:"}).start()
    assert eventually(lambda: unit.prediction()["status"]) == "no_model"


def test_a_unit_that_boots_with_a_wrong_clock_connects_once_it_is_set(fleet, fake_clock):
    clock, environment = fake_clock("-900d")
    fleet.serve()
    unit = fleet.add_unit("van-1", []).start(**environment)

    def state():
        return fleet_status(fleet.db)["vehicles"][0]["state"]

    eventually(lambda: unit.prediction()["t"] >= 3)
    listed = json.loads(aggregator("status", "--json", "--state", fleet.state).stdout)
    assert listed["vehicles"][0]["state"] == "offline"
    assert "certificate is not yet valid" in unit.output
    clock.write_text("+0\n")
    eventually(lambda: state() == "online", 60)


def test_doctor_says_whether_the_broker_accepts_this_unit(fleet):
    unit = fleet.add_unit("van-1", [])

    def finding():
        rows = json.loads(agent("doctor", "--json", "--config", unit.config, succeeds=False).stdout)
        return next(f"{row['result']}: {row['detail']}" for row in rows if row["check"] == "fleet")

    assert finding().startswith("ok")
    fleet.kill("broker")
    assert re.match("warn: .* Connection refused", finding())
    (unit.folder / "key.pem").unlink()
    assert re.match("warn: .*van-1: the link's key", finding())
