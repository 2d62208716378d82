"""A URL that lost its scheme is shown without its token."""

import pytest


@pytest.mark.parametrize("flag", ["--state", "--repo", "--baseline"])
@pytest.mark.parametrize("value", ["hush@gitlab/state/x", "hush/hush@gitlab/x"])
def test_a_token_is_not_shown(estate, driftd, monkeypatch, flag, value):
    estate.vm("vm")
    monkeypatch.chdir(estate.folder)
    result = driftd("scan", estate.save(), flag, value, "--endpoint", estate.sim.url)
    shown = result.out + result.err
    assert ("hush" in shown, "...@gitlab/" in shown) == (False, True)
