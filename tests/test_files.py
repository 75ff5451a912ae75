import os

from foreglance.files import staged


def test_what_a_killed_job_left_is_removed_and_a_running_jobs_stage_is_not(tmp_path):
    left = tmp_path / ".partial-0000"
    left.mkdir()
    (left / "half-written").touch()
    os.utime(left, (0, 0))
    with staged(tmp_path) as running:
        (running / "first").touch()
        with staged(tmp_path) as other:
            (other / "second").touch()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["first", "second"]
