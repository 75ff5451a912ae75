from contextlib import closing

import pytest

from tests.support.fleet import RealFleet


@pytest.fixture
def fleet(tmp_path):
    with closing(RealFleet(tmp_path)) as fleet:
        yield fleet
