"""What the ledger knows of a state does not depend on how a scan names it."""

import os
from datetime import timedelta

import pytest

from driftd.engine.memory import current_findings
from driftd.engine.scope import ScanScope
from tests.estate import found, labelled, reasons, stuck_pool
from tests.remedy.repair_driver import results

THEIRS = "projects/acme/global/instanceTemplates/theirs"


@pytest.fixture
def envs(estate, monkeypatch):
    monkeypatch.chdir(estate.folder)
    estate.template("theirs")
    estate.save("envs/b/other.tfstate", lineage="b")
    estate.resources.clear()
    estate.template("ours")
    estate.save("envs/a/terraform.tfstate", lineage="a")


def piped(path):
    reader, writer = os.pipe()
    os.write(writer, path.read_bytes())
    os.close(writer)
    return f"/dev/fd/{reader}"


@pytest.mark.parametrize("given", [lambda path: path, piped])
def test_an_old_copy_is_known_for_one_under_any_name(shop, estate, given):
    _, group = stuck_pool(estate)
    backup = estate.save("terraform.tfstate.backup", serial=7)
    estate.attributes(group)["target_pools"] = estate.world[group]["targetPools"]
    shop.timeline.scan(given(estate.save(serial=20)))
    assert (results(shop.fix(states=[backup])), shop.writes) == ([("refused", "basis")], [])


@pytest.mark.parametrize("first", ["envs", "envs/b/other.tfstate", "envs/**/*.tfstate"])
def test_a_template_whose_owner_a_glob_misses_is_not_deleted(shop, envs, first):
    shop.timeline.scan(first)
    report = shop.fix(states=["envs/*/terraform.tfstate"])
    assert (results(report), shop.writes) == ([("refused", "template")], [])
    assert "envs/b/other.tfstate" in report.actions[0].message
    assert ("envs/b/other.tfstate" in report.findings[0].advice, report.findings[0].commands) == (True, ())


def test_every_piped_state_is_remembered(shop, estate, envs):
    for name in ("envs/b/other.tfstate", "envs/a/terraform.tfstate"):
        assert shop.timeline.scan(piped(estate.folder / name)).gaps == ()
    assert results(shop.fix(states=["envs/a"])) == [("refused", "template")]


def test_a_missed_state_that_only_reads_the_template_protects_it(shop, estate, envs):
    estate.resources.clear()
    estate.declare("instance_template", THEIRS, mode="data")
    estate.save("envs/b/other.tfstate", lineage="b")
    shop.timeline.scan("envs")
    assert results(shop.fix(states=["envs/a"])) == [("refused", "template")]


def test_a_missed_state_protects_its_project_while_its_resources_exist(shop, estate, envs):
    shop.timeline.scan("envs")
    estate.template("made-by-b-since", managed=False)
    assert results(shop.fix(states=["envs/a"])) == [("refused", "template")] * 2
    del estate.world[THEIRS]
    assert results(shop.fix(states=["envs/a"])) == [("done", None)]


def test_a_state_that_moved_is_not_missed(shop, estate, envs):
    shop.timeline.scan("envs")
    (estate.folder / "envs").rename("moved")
    estate.template("orphan", managed=False)
    assert results(shop.fix(states=["moved"])) == [("done", None)]


@pytest.mark.parametrize("emptied", [False, True])
@pytest.mark.parametrize("pattern", ["envs/**/*.tfstate", "./envs/*", "."])
def test_a_state_that_vanished_is_missed_under_another_spelling(estate, timeline, envs, pattern, emptied):
    timeline.scan("envs")
    state = estate.save("envs/b/other.tfstate", lineage="b", resources=[])
    if not emptied:
        state.unlink()
    report = timeline.scan(pattern)
    assert (reasons(report), found(report)) == (["state-vanished"], [])


def test_a_state_that_a_scan_excludes_has_not_vanished(timeline, envs):
    timeline.scan("envs/b")
    assert timeline.scan("envs", exclude_states=["envs/b"]).gaps == ()


def test_a_scan_of_another_project_does_not_forget_a_vanished_state(estate, timeline, envs):
    estate.project = "other"
    estate.vm("vm")
    estate.save("envs/a/terraform.tfstate", lineage="a")
    timeline.scan("envs")
    (estate.folder / "envs/b/other.tfstate").unlink()
    assert timeline.scan("envs", projects=["other"]).gaps == ()
    assert reasons(timeline.scan("envs", after=timedelta(days=1))) == ["state-vanished"]


@pytest.mark.parametrize("pattern", ["envs/*/*.tfstate", "envs/b/other.tfstate", "."])
def test_a_daemon_that_restarts_with_another_spelling_remembers_its_findings(shop, estate, envs, pattern):
    del estate.world[THEIRS]
    shop.timeline.scan("envs")
    assert [f.resource for f in current_findings(shop.ledger, ScanScope.of(shop.config([pattern])))] == [THEIRS]


@pytest.mark.parametrize("is_absorbed_first", [False, True])
def test_a_scan_of_an_old_copy_does_not_erase_what_a_refresh_hid(shop, estate, timeline, is_absorbed_first):
    vm = estate.vm("vm", env="ancient")
    backup = estate.save("terraform.tfstate.backup", serial=1)
    estate.attributes(vm).update(labelled(env="prod"))
    estate.world[vm]["labels"] = {"env": "dev"}
    timeline.scan(estate.save(serial=2))
    estate.attributes(vm).update(labelled(env="dev"))
    state = estate.save(serial=3)
    for source in [state] * is_absorbed_first + [backup]:
        timeline.scan(source)
    assert timeline.statuses(state) == [("label-drift", "absorbed")]
    estate.world[vm]["labels"] = {"env": "prod"}
    assert (results(shop.fix(states=[state])), shop.writes) == ([], [])
