"""A search is not limited by Python's stack."""

import pytest


@pytest.mark.parametrize("pattern", ["", "**/*.tfstate"])
def test_a_state_below_1100_folders_is_found(tmp_path, locator, pattern):
    folders = [tmp_path / ("d/" * depth) for depth in range(1, 1101)]
    for folder in folders:
        folder.mkdir()
    (state := folders[-1] / "a.tfstate").touch()
    try:
        assert [source.name for source in locator.locate(str(tmp_path / pattern))] == [str(state)]
    finally:
        # The library's own removal recurses too.
        state.unlink()
        for folder in reversed(folders):
            folder.rmdir()
