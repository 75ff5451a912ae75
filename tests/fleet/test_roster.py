import json
import shutil
import time

import pytest
from cryptography import x509

from cloud_aggregator.commands.fleet import status
from cloud_aggregator.fleet.authority import Authority
from cloud_aggregator.fleet.enrolment import enroll, init_fleet
from cloud_aggregator.fleet.revocation import LIST_FILE
from cloud_aggregator.fleet.roster import active_vehicles
from cloud_aggregator.fleet.schema import certificates
from fleet_link import topics
from fleet_link.starts import count_start
from fleet_link.topics import Packet
from foreglance.errors import InputError
from tests.support.fleet import heartbeat


def certificate(unit):
    return x509.load_pem_x509_certificate((unit / "certificate.pem").read_bytes())


def test_a_name_is_enrolled_again_only_to_replace_its_unit_or_an_expired_certificate(tmp_path):
    db = init_fleet(tmp_path / "fleet", "127.0.0.1", 8883)
    enroll(db, "van", tmp_path / "first")
    with pytest.raises(InputError, match="van is enrolled already"):
        enroll(db, "van", tmp_path / "second")
    assert not (tmp_path / "second").exists()

    enroll(db, "van", tmp_path / "second", days=30, replace=True)
    init_fleet(db.folder, "127.0.0.1", 8883)
    revoked = x509.load_pem_x509_crl((db.folder / LIST_FILE).read_bytes())
    assert [each.serial_number for each in revoked] == [
        certificate(tmp_path / "first").serial_number
    ]
    assert active_vehicles(db) == ["van"]
    renewed = x509.load_pem_x509_certificate(Authority(db).renewal("van", 0, time.time()).encode())
    assert renewed.public_key() == certificate(tmp_path / "second").public_key()

    replaced = certificate(tmp_path / "second")
    enroll(db, "van", tmp_path / "second", replace=True)
    assert certificate(tmp_path / "second") != replaced
    with pytest.raises(InputError, match="already holds an enrolment"):
        enroll(db, "bus", tmp_path / "second", replace=True)

    db.run(certificates.update(), expires=1)
    enroll(db, "van", tmp_path / "third")
    assert (tmp_path / "third/link.toml").exists()


def state_after(fleet, *heartbeats):
    fleet.coordinator.step(heartbeats, fleet.now)
    return fleet.status()["vehicles"][0]["state"]


def test_a_cloned_card_is_shown_though_the_two_are_never_online_together(fleet, tmp_path):
    fleet.now, card, clone = 1000, tmp_path / "card", tmp_path / "clone"
    first = heartbeat("a", start=count_start(card))
    shutil.copytree(card, clone)
    assert state_after(fleet, first, first, heartbeat("a", start=count_start(card))) == "online"
    assert state_after(fleet, heartbeat("a", start=count_start(clone))) == "duplicate"
    assert [each["of"] for each in fleet.status()["problems"]] == ["a"]
    enroll(fleet.db, "a", tmp_path / "afresh", replace=True)
    assert state_after(fleet, first) == "online"


def test_two_enrolments_of_one_name_by_an_earlier_version_are_shown(fleet):
    fleet.now = 1000
    older, newer = (heartbeat("a", certificate_expires=each) for each in (2e9, 2e9 + 60))
    assert state_after(fleet, older, newer) == "online"  # as after a renewal
    assert state_after(fleet, older) == "duplicate"


def test_no_escape_code_from_a_vehicle_reaches_the_terminal(fleet, capsys):
    codes = "\x1b]0;owned\x07\x9b2J\u202e\r\n"
    said = {"version": codes, "model": codes, "backend": f"{codes}gpu", "faults": [codes]}
    payload = json.dumps(said).encode()
    fleet.coordinator.step(
        [Packet(topics.up(each, "heartbeat"), payload) for each in ("a", "\x1b")], 0
    )
    status(fleet.db.folder)
    shown = capsys.readouterr().out
    assert "?]0;owned??2J???gpu" in shown
    assert shown.replace("\n", "").isprintable()
