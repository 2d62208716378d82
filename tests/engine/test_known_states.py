"""What the ledger knows of a state does not depend on how a scan names it."""

import os
from datetime import timedelta

import pytest

from driftd.daemon.watch.from_ledger import current_findings
from driftd.engine.scope import ScanScope
from tests.estate import found, labelled, reasons, stuck_pool
from tests.repair.repair_driver import results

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


@pytest.mark.parametrize(("lineage", "serial"), [("a", 1), ("b", 7)])
def test_a_state_is_remembered_when_another_or_an_older_copy_takes_its_path(shop, estate, lineage, serial):
    estate.template("theirs")
    shop.timeline.scan(estate.save("pulled.json", lineage="b", serial=20))
    estate.resources.clear()
    estate.template("ours")
    state = estate.save("pulled.json", lineage=lineage, serial=serial)
    for _ in range(3):
        [action] = shop.fix(states=[state], findings=[estate.scan(state).findings[0].id]).actions
        assert (action.guard, "pulled.json" in action.message) == ("template", True)


@pytest.mark.parametrize("lineage", ["main", "another"])
def test_a_serial_is_remembered_when_its_state_is_emptied_or_replaced(shop, estate, lineage):
    _, group = stuck_pool(estate)
    backup = estate.save("terraform.tfstate.backup", serial=7)
    estate.attributes(group)["target_pools"] = estate.world[group]["targetPools"]
    shop.timeline.scan(estate.save(serial=19))
    estate.save("heir.tfstate", lineage="heir")
    estate.save(lineage=lineage, serial=20, resources=[])
    assert shop.timeline.scan(estate.folder).gaps == ()
    assert results(shop.fix(states=[backup])) == [("refused", "basis")]


def test_a_state_that_is_newly_excluded_still_protects_its_templates(shop, envs):
    shop.timeline.scan("envs")
    for days in (0, 8):
        shop.timeline.now += timedelta(days=days)
        report = shop.fix(states=["envs"], exclude_states=["envs/b"])
        assert (report.gaps, results(report)) == ((), [("refused", "template")])


def test_a_state_that_keeps_only_a_data_source_has_vanished_at_every_scan(estate, timeline, envs):
    timeline.scan("envs")
    estate.resources[0]["mode"] = "data"
    estate.save("envs/b/other.tfstate", lineage="b", serial=2)
    assert [reasons(timeline.scan("envs")) for _ in range(2)] == [["state-vanished"]] * 2


def test_a_template_that_a_moved_state_has_given_up_may_go(shop, estate, envs):
    shop.timeline.scan("envs")
    (estate.folder / "envs/b/other.tfstate").unlink()
    estate.save("moved.tfstate", lineage="b", serial=2, resources=[])
    assert results(shop.fix(states=["envs/a", "moved.tfstate"])) == [("done", None)]


@pytest.mark.parametrize("how", ["--project", "unreadable", "missed"])
def test_users_of_a_template_are_looked_for_in_projects_that_the_scan_leaves_out(shop, estate, how):
    template = shop.drift("delete-template")
    ours = estate.save("ours.tfstate")
    estate.project, estate.resources = "other", []
    vm = estate.vm("vm")
    estate.world[vm]["metadata"] = {"items": [{"key": "instance-template", "value": template}]}
    theirs = estate.save("theirs.tfstate", lineage="theirs")
    if how == "missed":
        shop.timeline.scan(theirs)
    settings = {
        "--project": {"states": [ours, theirs], "projects": ["acme"]},
        "unreadable": {"states": [ours, {"source": "missing", "projects": ["other"]}]},
        "missed": {"states": [ours]},
    }
    [action] = shop.fix(**settings[how]).actions
    assert (action.message, shop.writes) == (f"It is used by {vm}.", [])


def test_a_scan_of_an_old_copy_does_not_let_a_persons_repair_be_reversed(shop, estate, timeline):
    vm = estate.vm("vm", env="ancient")
    backup = estate.save("terraform.tfstate.backup", serial=1)
    estate.attributes(vm).update(labelled(env="prod"))
    estate.world[vm]["labels"] = {"env": "dev"}
    timeline.scan(estate.save(serial=2))
    estate.attributes(vm).update(labelled(env="dev"))
    estate.world[vm]["labels"] = {"env": "prod"}
    timeline.scan(backup)
    assert (results(shop.fix(states=[estate.save(serial=3)])), shop.writes) == ([], [])
