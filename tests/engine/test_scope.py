"""A scan updates the current findings inside its scope, and leaves the rest as they are."""

from contextlib import closing
from dataclasses import replace
from datetime import timedelta

from driftd.daemon.watch.from_ledger import current_findings
from driftd.engine.pipeline import Scanner
from driftd.engine.scope import ScanScope
from driftd.model.refs import ProjectFilter
from tests.estate import stuck_pool
from tests.repair.repair_driver import results


def own_state(estate, name):
    """Save what was declared since the last call as a state of its own."""
    resources, estate.resources = estate.resources, []
    return estate.save(f"{name}.tfstate", lineage=name, resources=resources)


def drifted_state(estate, name):
    estate.world[estate.vm(name, env="prod")]["labels"] = {}
    return own_state(estate, name)


def test_two_daemons_with_different_states_on_one_ledger_both_repair(shop, estate, caplog):
    caplog.set_level("INFO", "driftd")
    states = [drifted_state(estate, name) for name in "ab"]
    rounds = [[results(shop.daemon_scan(states=[state])) for state in states] for _ in range(3)]
    assert rounds == [[[("refused", "unattended")]] * 2] * 2 + [[[("done", None)]] * 2]
    assert (caplog.messages.count("finding opened"), caplog.messages.count("finding ended")) == (2, 0)


def test_a_scan_does_not_end_a_finding_on_a_mig_that_another_scans_state_holds(estate, timeline):
    estate.pool("other")
    theirs = own_state(estate, "theirs")
    pool, group = stuck_pool(estate)
    estate.world[group]["targetPools"] = []
    estate.resources = [each for each in estate.resources if each["name"] != pool.rpartition("/")[2]]
    ours = own_state(estate, "ours")
    [before] = timeline.scan(ours).findings
    assert timeline.scan(theirs).findings == ()
    assert timeline.scan(ours).findings[0].first_seen == before.first_seen


def test_a_restarted_daemon_remembers_only_its_own_findings(shop, estate, timeline):
    states = [drifted_state(estate, name) for name in "ab"]
    for state in states:
        timeline.scan(state)
    remembered = [current_findings(shop.ledger, ScanScope.of(shop.config([state]))) for state in states]
    assert [[finding.resource.name for finding in each] for each in remembered] == [["a"], ["b"]]


def test_a_scan_returns_what_opened_changed_and_ended_in_its_scope(shop, estate, timeline):
    vms = {}
    for estate.project in ("a", "b"):
        vms[estate.project] = estate.world[estate.vm(estate.project, env="prod")]
        vms[estate.project]["labels"] = {}
    with closing(Scanner(shop.config(), shop.ledger)) as scanner:

        def changes(*projects):
            timeline.now += timedelta(minutes=5)
            scope = replace(ScanScope.of(scanner.config), project_filter=ProjectFilter(frozenset(projects)))
            made = scanner.run(scope, now=timeline.now).changes
            return [
                sorted(f.project for f in each) for each in (made.opened, [new for _, new in made.changed], made.ended)
            ]

        assert changes() == [["a", "b"], [], []]
        vms["a"]["labels"], vms["b"]["labels"] = {"env": "dev"}, {"env": "prod"}
        assert changes("a") == [[], ["a"], []]
        assert changes() == [[], [], ["b"]]
