import pytest

from tests.remedy.repair_driver import RepairDriver


@pytest.fixture
def shop(estate, timeline):
    return RepairDriver(estate, timeline)
