import pytest

from driftd import Change
from driftd.sim import Fault
from tests.estate import API, REGION, ZONE, found, reasons


def left_behind(estate, *, pool_managed=True, group_managed=True, **pool_body):
    """A MIG that lists no pool, while its VMs are still in one."""
    pool = estate.pool("lb", managed=pool_managed, **pool_body)
    group = estate.group("web", estate.template("t"), pools=[pool], size=2, managed=group_managed)
    estate.world[group]["targetPools"] = []
    if group_managed:
        estate.attributes(group)["target_pools"] = []
    return pool, group


@pytest.mark.parametrize("scope", [ZONE, REGION])
@pytest.mark.parametrize("removed", [[], None])
def test_a_pool_that_state_no_longer_lists_is_still_attached(estate, scope, removed):
    pool = estate.pool("lb")
    group = estate.group("web", estate.template("t"), pools=[pool], size=2, scope=scope)
    estate.attributes(group)["target_pools"] = removed
    [finding] = estate.scan().findings
    assert (finding.check, finding.resource, finding.related) == ("target-pool-still-attached", group, (pool,))
    assert finding.changes == (Change("target_pools", (), (pool,)),)
    assert "holds 2 of its VMs" in finding.message
    assert len(finding.commands) == (2 if scope == REGION else 1)


def test_a_swapped_pool_is_both_attached_and_detached_with_one_cure(estate):
    group = estate.group("web", estate.template("t"), pools=[estate.pool("old")], size=1)
    estate.world[group]["targetPools"] = [API + estate.pool("new")]
    report = estate.scan()
    assert found(report) == [("target-pool-detached", "web"), ("target-pool-still-attached", "web")]
    assert {finding.commands[0][-1] for finding in report.findings} == {"--target-pools=old"}


def test_a_state_that_does_not_record_pools_is_not_compared_on_them(estate):
    del estate.attributes(estate.group("web", estate.template("t"), pools=[estate.pool("lb")]))["target_pools"]
    assert found(estate.scan()) == []


@pytest.mark.parametrize(("pool_managed", "group_managed"), [(True, True), (True, False), (False, True)])
def test_vms_left_in_a_pool_are_stale_if_terraform_manages_either_side(estate, pool_managed, group_managed):
    pool, group = left_behind(estate, pool_managed=pool_managed, group_managed=group_managed)
    [finding] = estate.scan().findings
    assert (finding.check, finding.resource, finding.related) == ("target-pool-stale-member", pool, (group,))
    assert finding.commands[0][-1] == "--instances=web-0,web-1"


def test_a_pool_and_mig_outside_terraform_are_not_judged(estate):
    left_behind(estate, pool_managed=False, group_managed=False)
    estate.pool("other")
    assert found(estate.scan()) == []


def test_a_kubernetes_pool_may_hold_a_managed_migs_vms(estate):
    left_behind(estate, pool_managed=False, description='{"kubernetes.io/service-name":"default/web"}')
    assert found(estate.scan()) == []


def test_kubernetes_description_does_not_excuse_a_pool_that_a_state_manages(estate):
    left_behind(estate, description='{"kubernetes.io/service-name":"default/web"}')
    assert found(estate.scan()) == [("target-pool-stale-member", "lb")]


def test_an_abandoned_vm_is_no_longer_the_migs(estate):
    left_behind(estate)
    estate.sim.abandoned.add(f"projects/acme/{ZONE}/instances/web-0")
    [finding] = estate.scan().findings
    assert finding.commands[0][-1] == "--instances=web-1"


def test_an_unconfirmed_suspect_is_a_gap_not_a_finding(estate):
    left_behind(estate)
    estate.sim.faults.append(Fault("permission-denied", "*/listManagedInstances"))
    report = estate.scan()
    assert (found(report), reasons(report)) == ([], ["permission-denied"])
    assert "compute.instanceGroupManagers.get" in report.gaps[0].message


def test_an_unread_state_could_hold_the_mig_and_list_the_pool(estate):
    left_behind(estate, group_managed=False)
    assert found(estate.scan(estate.save(), estate.folder / "gone.tfstate")) == []


def test_a_healthy_mig_is_never_asked_for_its_members(estate):
    estate.group("web", estate.template("t"), pools=[estate.pool("lb")], size=3)
    assert found(estate.scan()) == []
    assert not estate.asked("listManagedInstances")


def test_a_pool_that_lists_a_deleted_vm_has_a_dead_member(estate):
    pool = estate.pool("lb")
    gone = f"projects/acme/{ZONE}/instances/gone"
    estate.world[pool]["instances"] = [API + estate.vm("here"), API + gone]
    estate.attributes(pool)["instances"] = ["us-central1-a/here", "us-central1-a/gone"]
    [finding] = estate.scan().findings
    assert (finding.check, finding.severity, finding.changes[0].actual) == ("target-pool-dead-member", "info", (gone,))


def test_states_old_snapshot_of_members_is_not_drift(estate):
    estate.attributes(estate.pool("lb"))["instances"] = ["us-central1-a/web-long-gone"]
    assert found(estate.scan()) == []


def test_a_member_that_the_list_missed_is_not_dead(estate):
    pool = estate.pool("lb")
    estate.world[pool]["instances"] = estate.attributes(pool)["instances"] = [
        API + estate.live(ZONE, "instances", "new")
    ]
    estate.sim.faults.append(Fault("omit", "*/instances", scope="*/new"))
    assert found(estate.scan()) == []
