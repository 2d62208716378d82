"""Polls that meet an apply or a refresh half done."""

import pytest

from tests.daemon.watch.following import DEV, DRIFT, PROD, following
from tests.estate import API, labelled, lock
from tests.terraform.backends.servers import Reply, serving

CI = "ci@acme.iam.gserviceaccount.com"


@pytest.fixture(params=["operations", "audit-logs"])
def source(request):
    return {"source": request.param}


@pytest.fixture
def vm(estate):
    return estate.vm("vm", **PROD)


@pytest.fixture
def lockless(estate):
    """The state at an HTTP address, where no lock can be seen."""
    with serving(lambda _: Reply(state := estate.save().read_bytes(), headers={"ETag": hash(state)})) as server:
        yield [f"{server.url}/state"]


def test_an_apply_under_a_visible_lock_opens_nothing_and_leaves_nothing(estate, shop, vm, source):
    with following(shop, changes=source) as daemon:
        held = lock(estate)
        daemon.edit(vm, labels=DEV)
        daemon.poll()
        assert daemon.statuses == [("label-drift", "vm", "provisional")]
        estate.attributes(vm).update(labelled(**DEV))
        estate.save(serial=2)
        assert daemon.poll() == []
        held.unlink()
        daemon.poll()
        assert (daemon.statuses, daemon.report.gaps, daemon.records) == ([], (), {})


def test_drift_during_an_apply_opens_when_the_lock_goes(estate, shop, vm):
    with following(shop) as daemon:
        held = lock(estate)
        daemon.edit(vm, labels=DEV)
        daemon.poll()
        held.unlink()
        daemon.poll()
        assert (daemon.statuses, daemon.report.gaps) == ([DRIFT], ())


def test_where_no_lock_shows_an_open_finding_does_not_take_up_an_applys_values(estate, shop, vm, lockless):
    estate.world[vm]["labels"] = DEV
    with following(shop, states=lockless) as daemon:
        [before], estate.sim.caller = daemon.report.findings, CI
        daemon.edit(vm, labels={"env": "new"})
        daemon.poll()
        assert [(each.status, each.changes) for each in daemon.report.findings] == [("open", before.changes)]
        estate.attributes(vm).update(labelled(env="new"))
        daemon.poll()
        assert daemon.statuses == []
        assert daemon.scan().findings == ()


def test_a_refresh_that_hides_a_polls_finding_is_absorbed(estate, shop, vm):
    with following(shop) as daemon:
        daemon.edit(vm, labels=DEV)
        daemon.poll()
        estate.attributes(vm).update(labelled(**DEV))
        estate.save(serial=2)
        daemon.poll()
        assert daemon.statuses == [("label-drift", "vm", "absorbed")]


def test_where_no_lock_shows_a_masked_field_takes_up_no_applys_value_either(estate, shop, vm, lockless):
    estate.attributes(vm)["metadata"] = {"startup": "first"}
    estate.world[vm]["metadata"] = {"items": [{"key": "startup", "value": "by hand"}]}
    with following(shop, states=lockless) as daemon:
        estate.sim.caller = CI
        daemon.edit(vm, metadata={"items": [{"key": "startup", "value": "second"}]})
        daemon.poll()
        estate.attributes(vm)["metadata"] = {"startup": "second"}
        daemon.poll()
        assert daemon.scan().findings == ()


@pytest.mark.parametrize("is_applied", [True, False])
def test_an_open_rule_waits_for_a_state_that_has_nothing_in_its_project_yet(estate, shop, is_applied):
    network = estate.declare("network", estate.live("global", "networks", "vpc"))
    states = [estate.save("network.tfstate", lineage="network"), estate.save(resources=[])]
    with following(shop, states=states) as daemon:
        held, estate.resources = lock(estate), []
        ssh = {
            "direction": "INGRESS",
            "sourceRanges": ["0.0.0.0/0"],
            "allowed": [{"IPProtocol": "tcp", "ports": ["22"]}],
        }
        estate.sim.record(rule := estate.live("global", "firewalls", "ssh", network=API + network, **ssh), "insert")
        daemon.poll()
        assert daemon.statuses == [("firewall-unmanaged", "ssh", "provisional")]
        if is_applied:
            estate.declare("firewall", rule)
        estate.save(serial=2)
        held.unlink()
        daemon.poll()
        assert daemon.statuses == ([] if is_applied else [("firewall-unmanaged", "ssh", "open")])


def test_one_apply_is_one_gap_however_many_polls_meet_it(estate, shop):
    machines = [estate.vm(f"vm-{number}", **PROD) for number in range(3)]
    with following(shop) as daemon:
        lock(estate)
        for batch in (machines[:1], machines[1:]):
            for path in batch:
                daemon.edit(path, labels=DEV)
            daemon.poll()
        assert [gap.reason for gap in daemon.report.gaps] == ["state-busy"]


def test_drift_that_a_late_refresh_stores_after_a_poll_ended_it_is_not_enforced(estate, shop, vm):
    estate.world[vm].update(labels=DEV, labelFingerprint="first")
    with following(shop, policy={"mode": "enforce"}) as daemon:
        daemon.edit(vm, labels=PROD)
        daemon.poll()
        estate.attributes(vm).update(labelled(**DEV))
        estate.save(serial=2)
        daemon.poll()
        for _ in range(5):
            daemon.scan()
        assert (estate.world[vm]["labels"], shop.journal()) == (PROD, [])
