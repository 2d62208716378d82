"""States that share a lineage: the halves of one that was split by copying, and true old copies."""

import sqlite3
from contextlib import closing

import pytest

from tests.estate import DRIFT_ONLY, found, reasons
from tests.repair.repair_driver import results
from tests.terraform.code.tree import PROVIDER, write

SERIALS = pytest.mark.parametrize("serial", [3, 9], ids=["lower serial", "equal serial"])


def split(estate, serial, *, shared=False):
    """The root ``a`` has the serial 9. Returns the two VMs that only ``b`` holds."""
    estate.vm("of-a", env="prod")
    vms = [estate.vm(name, env="prod") for name in ("one", "two")]
    estate.save("envs/a/terraform.tfstate", serial=9, resources=estate.resources[:1])
    estate.save("envs/b/terraform.tfstate", serial=serial, resources=estate.resources[0 if shared else 1 :])
    return vms


def as_repo(estate):
    return {
        "repos": [write(estate.folder / "envs", {"a/main.tf": PROVIDER, "b/main.tf": PROVIDER})],
        "checks": DRIFT_ONLY,
    }


@SERIALS
@pytest.mark.parametrize("is_repo", [True, False])
def test_both_halves_are_compared_and_neither_is_an_old_copy(estate, timeline, serial, is_repo):
    one, _ = split(estate, serial)
    settings = as_repo(estate) if is_repo else {}
    for _ in range(2):
        report = timeline.scan(estate.folder / "envs", **settings)
        assert (report.exit_code(), report.notes) == (0, ())
    del estate.world[one]
    for source, extra in (("envs", settings), ("envs/b", {"checks": DRIFT_ONLY})):
        report = timeline.scan(estate.folder / source, **extra)
        assert (found(report), report.gaps, report.notes) == ([("resource-missing", "one")], (), ())


@pytest.mark.parametrize("is_repo", [True, False])
def test_a_half_that_lost_all_its_resources_is_not_clean(estate, is_repo):
    for vm in split(estate, 3):
        del estate.world[vm]
    report = estate.scan(estate.folder / "envs", **as_repo(estate) if is_repo else {})
    assert (len(report.findings), reasons(report)) == ((2, []) if is_repo else (0, ["state-unreadable"]))


@SERIALS
def test_halves_that_still_share_a_resource_are_a_gap(estate, serial):
    del estate.world[split(estate, serial, shared=True)[0]]
    report = estate.scan(estate.folder / "envs")
    assert (found(report), set(reasons(report))) == ([], {"state-unreadable"})


def test_a_backup_from_before_the_split_changes_nothing(estate, timeline):
    split(estate, 3)
    estate.vm("destroyed")
    estate.world.popitem()
    estate.save("envs/backup.tfstate", serial=2)
    for _ in range(2):
        report = timeline.scan(estate.folder / "envs")
        assert (report.exit_code(), report.coverage.compared) == (0, {"google_compute_instance": 3})
        assert ["backup.tfstate was not compared" in note for note in report.notes] == [True]


@pytest.mark.parametrize(("is_repo", "result"), [(True, ("done", None)), (False, ("refused", "basis"))])
def test_only_a_half_that_a_root_leads_to_justifies_a_repair(shop, estate, is_repo, result):
    estate.world[split(estate, 3)[0]]["labels"] = {"env": "dev"}
    settings = as_repo(estate) if is_repo else {}
    shop.timeline.scan(estate.folder / "envs", **settings)
    assert results(shop.fix(states=[estate.folder / "envs"], **settings)) == [result]


def test_a_half_that_is_rolled_back_is_an_old_copy(shop, estate):
    estate.world[split(estate, 9)[0]]["labels"] = {"env": "dev"}
    shop.timeline.scan(estate.folder / "envs", **as_repo(estate))
    estate.save("envs/b/terraform.tfstate", serial=8, resources=estate.resources[1:])
    report = shop.fix(states=[estate.folder / "envs"], **as_repo(estate))
    assert (shop.writes, ["b/terraform.tfstate is older" in note for note in report.notes]) == ([], [True])


def test_a_half_that_a_scan_leaves_out_protects_its_project(shop, estate):
    split(estate, 3)
    shop.timeline.scan(estate.folder / "envs")
    estate.template("made-by-b-since", managed=False)
    assert results(shop.fix(states=[estate.folder / "envs/a"])) == [("refused", "template")]


def test_an_older_ledger_that_gave_a_half_the_others_serial_does_not_make_it_an_old_copy(estate, timeline):
    split(estate, 3)
    timeline.scan(estate.folder / "envs")
    with closing(sqlite3.connect(timeline.ledger)) as connection, connection:
        connection.execute("UPDATE states SET state = json_set(json_remove(state, '$.has_own_serial'), '$.serial', 9)")
    assert timeline.scan(estate.folder / "envs").notes == ()
