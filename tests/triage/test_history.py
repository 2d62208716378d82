"""Each scan here is a new process as far as driftd knows: only the ledger's file carries over."""

from dataclasses import replace
from datetime import timedelta

import pytest

from driftd import Change
from driftd.sim import Fault
from tests.estate import API, ZONE, found, labelled, lock, reasons, stuck_pool
from tests.terraform.state.test_plans import entry, write_plan

ATTACHED, DRIFT = "target-pool-still-attached", "label-drift"


@pytest.fixture
def absorbed(estate, timeline):
    pool, group = stuck_pool(estate, size=0)
    timeline.scan()
    estate.attributes(group)["target_pools"] = [API + pool]
    assert timeline.statuses() == [(ATTACHED, "absorbed")]
    return pool, group


@pytest.fixture
def vm(estate, timeline):
    path = estate.vm("vm", a="1", b="1")
    estate.world[path]["labels"] = {"a": "2", "b": "1"}
    timeline.scan()
    return path


def test_first_seen_holds_until_the_finding_is_resolved(estate, timeline, vm):
    [finding] = timeline.scan().findings
    assert (finding.first_seen, finding.last_seen) == (timeline.START + timedelta(minutes=5), timeline.now)
    estate.world[vm]["labels"]["a"] = "1"
    assert timeline.statuses() == []
    estate.world[vm]["labels"]["a"] = "3"
    assert timeline.scan().findings[0].first_seen == timeline.now


def test_a_refresh_does_not_hide_a_pool_that_is_still_attached(timeline, absorbed):
    report = timeline.scan()
    [finding] = report.findings
    assert (finding.status, finding.basis, report.exit_code()) == ("absorbed", "history", 1)
    assert (finding.changes, finding.related) == ((Change("target_pools", (), (absorbed[0],)),), (absorbed[0],))
    assert finding.first_seen == timeline.START + timedelta(minutes=5)
    assert finding.message.count("State was changed") == 1


def test_another_apply_opens_it_again_with_its_age(estate, timeline, absorbed):
    estate.attributes(absorbed[1])["target_pools"] = []
    [finding] = timeline.scan().findings
    assert (finding.status, finding.first_seen) == ("open", timeline.START + timedelta(minutes=5))


def test_putting_the_cloud_right_raises_no_reverse_finding_until_state_changes(estate, timeline, absorbed):
    pool, group = absorbed
    estate.world[group]["targetPools"] = []
    assert timeline.statuses() == timeline.statuses(after=timedelta(days=60)) == []
    estate.attributes(group)["target_pools"] = []
    assert timeline.statuses() == []
    estate.attributes(group)["target_pools"] = [API + pool]
    assert timeline.statuses() == [("target-pool-detached", "open")]


def test_a_refresh_and_a_repair_between_two_scans_raise_nothing(estate, timeline, vm):
    estate.attributes(vm).update(labelled(a="2", b="1"))
    estate.world[vm]["labels"] = {"a": "1", "b": "1"}
    assert timeline.statuses() == []
    estate.world[vm]["labels"]["b"] = "9"
    assert timeline.scan().findings[0].changes == (Change("labels.b", "1", "9"),)


def test_a_third_value_after_a_refresh_is_new_drift(estate, timeline, vm):
    estate.attributes(vm).update(labelled(a="2", b="1"))
    timeline.scan()
    estate.world[vm]["labels"]["a"] = "3"
    [finding] = timeline.scan().findings
    assert (finding.status, finding.changes) == ("open", (Change("labels.a", "2", "3"),))


def test_an_apply_that_moves_both_sides_resolves(estate, timeline, vm):
    estate.attributes(vm).update(labelled(a="3", b="1"))
    estate.world[vm]["labels"]["a"] = "3"
    assert timeline.statuses() == []


@pytest.mark.parametrize("refreshed", [labelled(a="", b=""), labelled()])
def test_removed_labels_are_absorbed_and_may_be_put_back(estate, timeline, vm, refreshed):
    estate.world[vm]["labels"] = {}
    timeline.scan()
    estate.attributes(vm).update(refreshed)
    assert timeline.scan().findings[0].changes == (Change("labels.a", "1", None), Change("labels.b", "1", None))
    estate.world[vm]["labels"] = {"a": "1", "b": "1"}
    assert timeline.statuses() == []


def test_an_absorbed_label_outlasts_open_drift_on_another(estate, timeline, vm):
    estate.attributes(vm).update(labelled(a="2", b="1"))
    estate.world[vm]["labels"]["b"] = "2"
    assert [change.field for change in timeline.scan().findings[0].changes] == ["labels.b"]
    for settings in ({"ignore": [{"field": "labels.b"}]}, {}):
        [finding] = timeline.scan(**settings).findings
        assert (finding.status, finding.changes) == ("absorbed", (Change("labels.a", "1", "2"),))
        estate.world[vm]["labels"]["b"] = "1"


def test_what_is_ignored_is_never_absorbed(estate, timeline, vm):
    assert timeline.statuses(ignore=[{"check": DRIFT}]) == [(DRIFT, "ignored")]
    estate.attributes(vm).update(labelled(a="2", b="1"))
    assert (DRIFT, "absorbed") not in timeline.statuses(ignore=[{"check": DRIFT}])


def test_a_sensitive_value_is_followed_without_being_stored(estate, timeline):
    vm = estate.vm("vm", token="hush-1")
    estate.resources[0]["instances"][0]["sensitive_attributes"] = [[{"type": "get_attr", "value": "labels"}]]
    estate.world[vm]["labels"] = {"token": "hush-2"}
    timeline.scan()
    estate.attributes(vm).update(labelled(token="hush-2"))
    assert timeline.statuses() == [(DRIFT, "absorbed")]
    assert b"hush" not in timeline.ledger.read_bytes()


def test_an_absorbed_warning_ends_after_its_time(estate, timeline, vm):
    estate.attributes(vm).update(labelled(a="2", b="1"))
    assert timeline.statuses() == timeline.statuses(after=timedelta(days=6)) == [(DRIFT, "absorbed")]
    assert timeline.statuses(after=timedelta(days=1)) == []


@pytest.mark.parametrize(("planned", "then", "afterwards"), [([], "open", "absorbed"), (None, None, None)])
def test_a_plan_settles_an_absorbed_finding(estate, timeline, absorbed, planned, then, afterwards):
    after = estate.attributes(absorbed[1]) | ({} if planned is None else {"target_pools": planned})
    plan = write_plan(estate, [entry(estate.resources[-1], ["update"], after=after)])
    assert dict(timeline.statuses(plans=[plan])).get(ATTACHED) == then
    assert dict(timeline.statuses()).get(ATTACHED) == afterwards


def test_an_unapplied_edit_in_a_plan_is_not_absorbed_later(estate, timeline):
    after = estate.attributes(estate.vm("vm", a="1")) | labelled(a="2")
    plan = write_plan(estate, [entry(estate.resources[0], ["update"], after=after)])
    assert timeline.statuses(plans=[plan]) == [(DRIFT, "open")]
    assert timeline.statuses() == []


def test_ack_ends_only_an_absorbed_finding(estate, timeline, absorbed, driftd):
    del estate.world[estate.vm("gone")]
    ids = {finding.status: finding.id for finding in timeline.scan().findings}
    codes = [driftd("ack", each, "--ledger", timeline.ledger).code for each in (ids["open"], "nope", ids["absorbed"])]
    assert codes == [2, 2, 0]
    assert timeline.statuses() == [("resource-missing", "open")]


def test_an_import_simply_resolves(estate, timeline):
    estate.template("kept")
    orphan = estate.template("orphan", managed=False)
    assert len(timeline.statuses()) == 1
    estate.declare("instance_template", orphan)
    assert timeline.statuses() == []


@pytest.fixture
def everything(estate):
    """One finding from each check that can share an estate."""
    stuck_pool(estate)
    left = estate.pool("left")
    group = estate.group("old", estate.template("was"), pools=[left], size=1)
    estate.world[group].update(
        targetPools=[], versions=[{"instanceTemplate": API + estate.template("is", image="gone")}]
    )
    estate.attributes(group)["target_pools"] = []
    estate.world[left]["instances"].append(f"{API}projects/acme/{ZONE}/instances/dead")
    estate.template("orphan", managed=False)
    estate.world[estate.vm("vm", a="1")]["labels"] = {"b": "1"}
    del estate.world[estate.vm("missing")]


@pytest.mark.parametrize(
    "path",
    [
        "*",
        "*/instances",
        "*/instances/*",
        "*Managers",
        "*ManagedInstances",
        "*Pools",
        "*Templates",
        "*/images/*",
        "*ions",
    ],
)
def test_no_failed_read_ends_a_finding(estate, timeline, everything, path):
    before = timeline.scan()
    estate.sim.faults.append(Fault("unavailable", path))
    during = timeline.scan()
    assert len(before.findings) == 10
    assert not during.complete
    assert {(f.id, f.status, f.first_seen) for f in during.findings} == {
        (f.id, "open", f.first_seen) for f in before.findings
    }
    assert before.started_at in [finding.last_seen for finding in during.findings]


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("{"), lambda path: path.unlink()])
@pytest.mark.parametrize("as_folder", [False, True])
def test_an_unreadable_state_ends_no_finding(estate, timeline, everything, spoil, as_folder):
    state = estate.save("states/a.tfstate")
    source = state.parent if as_folder else state
    before = timeline.scan(source)
    spoil(state)
    during = timeline.scan(source)
    # The warnings and the offer of a fix are this scan's own.
    was, now = (
        [replace(f, advice_parts=replace(f.advice_parts.without_fix(), warnings=())) for f in each.findings]
        for each in (before, during)
    )
    assert (now, reasons(during)) == (was, ["state-unreadable"])
    assert [any(f.advice_parts.fix for f in each.findings) for each in (before, during)] == [True, False]


def test_an_unrelated_gap_keeps_nothing_open(estate, timeline, vm):
    estate.of_type("google_compute_disk")
    estate.sim.faults.append(Fault("permission-denied", "*/disks"))
    estate.world[vm]["labels"]["a"] = "1"
    assert timeline.statuses() == []


def test_under_a_lock_old_findings_stay_open_and_new_ones_are_never_absorbed(estate, timeline, vm):
    other = estate.vm("other", a="1")
    estate.world[other]["labels"] = {"a": "2"}
    held = lock(estate)
    assert sorted(timeline.statuses()) == [(DRIFT, "open"), (DRIFT, "provisional")]
    estate.attributes(other).update(labelled(a="2"))
    estate.world[vm]["labels"]["a"] = "1"
    assert timeline.statuses() == [(DRIFT, "open")]
    held.unlink()
    assert timeline.statuses() == []


def test_a_scan_of_other_states_neither_shows_nor_forgets(estate, timeline, absorbed):
    assert timeline.statuses(estate.save("other.tfstate", lineage="other", resources=[])) == []
    assert timeline.statuses(checks={"disable": [ATTACHED]}) == []
    assert timeline.statuses() == [(ATTACHED, "absorbed")]


def test_vms_that_stay_behind_an_absorbed_pool_are_reported(estate, timeline):
    pool, group = stuck_pool(estate)
    timeline.scan()
    estate.attributes(group)["target_pools"] = [API + pool]
    timeline.scan()
    estate.world[group]["targetPools"] = []
    assert timeline.statuses() == timeline.statuses() == [("target-pool-stale-member", "open")]


def test_a_relapse_to_the_absorbed_value_is_absorbed_again(estate, timeline, absorbed):
    pool, group = absorbed
    for _ in range(2):
        estate.world[group]["targetPools"] = []
        assert timeline.statuses() == []
        estate.world[group]["targetPools"] = [API + pool]
        assert timeline.statuses() == timeline.statuses() == [(ATTACHED, "absorbed")]
    mild = {"severity": {ATTACHED: "warning"}}
    assert timeline.statuses(after=timedelta(days=8), checks=mild) == timeline.statuses() == []


def test_a_narrower_scan_does_not_make_a_gap_end_a_finding(estate, timeline, vm):
    timeline.scan(estate.save("other.tfstate", lineage="other", resources=[]))
    estate.sim.faults.append(Fault("unavailable"))
    assert timeline.statuses() == [(DRIFT, "open")]


def test_time_behind_an_open_finding_does_not_count_against_an_absorbed_one(estate, timeline, vm):
    estate.attributes(vm).update(labelled(a="2", b="1"))
    estate.world[vm]["labels"]["b"] = "2"
    timeline.scan()
    timeline.scan(after=timedelta(days=8))
    estate.world[vm]["labels"]["b"] = "1"
    assert timeline.statuses() == [(DRIFT, "absorbed")]


class TestVanishedStates:
    @pytest.fixture(autouse=True)
    def two_states(self, estate, timeline):
        self.template = estate.template("theirs")
        self.state = estate.save("states/theirs.tfstate", lineage="theirs")
        self.theirs = estate.resources.pop()
        estate.template("mine")
        self.folder = estate.save("states/mine.tfstate").parent
        assert timeline.scan(self.folder).complete

    @pytest.mark.parametrize("emptied", [False, True])
    def test_orphans_are_withheld_until_the_state_is_excluded(self, estate, timeline, emptied):
        self.state.unlink()
        if emptied:
            estate.save("states/theirs.tfstate", lineage="fresh", resources=[])
        for wait in (timedelta(0), timedelta(days=8), timedelta(days=400), timedelta(0)):
            report = timeline.scan(self.folder, after=wait + timedelta(minutes=1))
            assert (found(report), reasons(report)) == ([], ["state-vanished"])
        report = timeline.scan(self.folder, exclude_states=[str(self.state)])
        assert (found(report), reasons(report)) == ([("template-orphaned", "theirs")], [])

    def test_a_destroyed_state_is_not_missed(self, estate, timeline):
        self.state.unlink()
        del estate.world[self.template]
        assert timeline.scan(self.folder).gaps == ()

    def test_a_moved_state_is_not_missed(self, timeline):
        self.state.rename(self.state.with_name("moved.tfstate"))
        assert timeline.scan(self.folder).gaps == ()

    def test_a_state_that_was_unreadable_first_is_still_missed(self, timeline):
        self.state.write_text("")
        assert reasons(timeline.scan(self.folder)) == ["state-unreadable"]
        self.state.unlink()
        assert reasons(timeline.scan(self.folder)) == ["state-vanished"]
