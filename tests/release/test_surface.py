from pathlib import Path

import pytest

from tests.estate import read_json
from tests.release.surface import LISTS

RELEASED = read_json(Path(__file__).with_name("surface.json"))


@pytest.mark.parametrize("name", LISTS)
def test_everything_that_was_released_is_still_there(name):
    assert RELEASED[name]
    assert sorted(set(RELEASED[name]) - set(LISTS[name]())) == []
