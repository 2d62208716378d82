"""What a folder or glob finds, and that it never passes over a place where a state could be."""

import os
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.estate import found, reasons
from tests.running import wait_for

SPELLINGS = ["envs", "envs/**/*.tfstate", "envs/*/terraform.tfstate", "envs/*/*.tfstate", "envs/*", "e*/**"]
NOBODY = 65534


@pytest.fixture
def envs(estate, monkeypatch):
    """Two states, of which envs/b alone holds a template. They lie where any user can reach them."""
    with tempfile.TemporaryDirectory() as folder:
        estate.folder = Path(folder)
        estate.folder.chmod(0o755)
        monkeypatch.chdir(folder)
        estate.template("theirs")
        estate.save("envs/b/terraform.tfstate", lineage="b")
        estate.resources.clear()
        estate.template("ours")
        estate.save("envs/a/terraform.tfstate", lineage="a")
        assert estate.scan("envs").exit_code() == 0
        yield


@contextmanager
def unprivileged():
    """Permissions do not bind root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def sources(report):
    return [state.source for state in report.states]


@pytest.mark.parametrize("pattern", SPELLINGS)
def test_a_folder_that_cannot_be_listed_is_a_gap_and_the_rest_is_read(estate, envs, pattern):
    Path("envs/b").chmod(0)
    with unprivileged():
        report = estate.scan(pattern)
    assert (set(reasons(report)), found(report)) == ({"state-unreadable"}, [])
    assert sources(report) == ["envs/a/terraform.tfstate"]


@pytest.mark.parametrize("pattern", SPELLINGS)
def test_a_link_to_a_missing_folder_is_a_gap(estate, envs, pattern):
    Path("envs/b").rename("unmounted")
    Path("envs/b").symlink_to("../mounted")
    report = estate.scan(pattern)
    assert ([(gap.reason, gap.source) for gap in report.gaps], found(report)) == ([("state-unreadable", "envs/b")], [])


@pytest.mark.parametrize("rule", ["envs/c", "envs/c/*", "*/c/*"])
def test_a_link_that_is_excluded_or_is_no_folder_is_no_gap(estate, envs, rule):
    for name in ("c", "provider.tf", ".#main.go"):
        Path("envs", name).symlink_to("nowhere")
    assert estate.scan("envs", "envs/**/*.tfstate", exclude_states=[rule]).gaps == ()


@pytest.mark.parametrize("pattern", ["envs", "envs/**/*.tfstate"])
def test_excluding_a_link_does_not_hide_the_folder_that_it_leads_to(estate, envs, pattern):
    Path("envs/alias").symlink_to("b")
    assert len(estate.scan(pattern, exclude_states=["*/alias/*"]).states) == 2


def test_a_glob_of_folders_includes_the_top_one(estate, envs):
    estate.save("envs/top.tfstate", lineage="top", resources=[])
    assert "envs/top.tfstate" in sources(estate.scan("envs/**/"))


@pytest.mark.parametrize("pattern", ["envs", "envs/*/*.tfstate"])
def test_a_pipe_in_a_folder_is_refused_unread(estate, envs, pattern):
    os.mkfifo("envs/a/pipe.tfstate")
    report = estate.scan(pattern, timeout="5s")
    assert (["is a pipe" in gap.message for gap in report.gaps], sum(report.coverage.compared.values())) == ([True], 2)


def test_a_pipe_in_place_of_a_lock_locks(estate, envs):
    os.mkfifo("envs/a/.terraform.tfstate.lock.info")
    estate.world.pop("projects/acme/global/instanceTemplates/ours")
    assert [finding.status for finding in estate.scan("envs", timeout="5s").findings] == ["provisional"]


def test_a_named_pipe_that_nobody_writes_to_costs_no_other_state_and_no_thread(estate, envs):
    os.mkfifo("pipe")
    before = set(threading.enumerate())
    report = estate.scan("envs", "pipe", timeout="3s")
    assert ([gap.source for gap in report.gaps], sum(report.coverage.compared.values())) == (["pipe"], 2)
    wait_for(lambda: set(threading.enumerate()) <= before)


def test_a_named_pipe_is_read_when_its_writer_comes(estate, envs):
    os.mkfifo("pipe")
    threading.Timer(0.1, Path("pipe").write_bytes, [Path("envs/a/terraform.tfstate").read_bytes()]).start()
    assert sources(estate.scan("pipe")) == ["pipe"]


def test_a_file_name_in_latin_1_goes_in_the_ledger(estate, envs, timeline):
    estate.world.pop("projects/acme/global/instanceTemplates/ours")
    Path("envs/a").rename(os.fsdecode(b"envs/caf\xe9"))
    first, second = (timeline.scan("envs").findings[0] for _ in range(2))
    assert (first.source, second.first_seen) == ("envs/caf\\xe9/terraform.tfstate", first.first_seen)
