import pytest

from tests.remedy.workshop import Workshop


@pytest.fixture
def shop(estate, timeline):
    return Workshop(estate, timeline)
