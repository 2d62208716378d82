import json

import pytest

from tests.estate import API, DRIFT_ONLY, found, labelled, reasons, scan


def entry(resource, actions, **change):
    before = resource["instances"][0]["attributes"]
    named = {key: resource[key] for key in ("mode", "type", "name")}
    return named | {"change": {"actions": actions, "before": before, "after": before, **change}}


def write_plan(estate, changes, prior=None, **more):
    prior = estate.resources if prior is None else prior
    objects = [resource | {"values": resource["instances"][0]["attributes"]} for resource in prior]
    plan = {"format_version": "1.2", "prior_state": {"values": {"root_module": {"resources": objects}}}}
    path = estate.folder / "plan.json"
    path.write_text(json.dumps(plan | {"resource_changes": changes, **more}))
    return path


def scan_plan(estate, *arguments, **more):
    return scan(estate.sim.url, [], plans=[write_plan(estate, *arguments, **more)], checks=DRIFT_ONLY)


def test_the_plan_wins_over_the_state(estate):
    after = estate.attributes(estate.vm("vm", env="dev")) | labelled(env="prod")
    plan = write_plan(estate, [entry(estate.resources[0], ["update"], after=after)])
    [finding] = estate.scan(plans=[plan]).findings
    assert (finding.check, finding.basis, finding.source) == ("label-drift", "plan", str(plan))


def test_what_is_unknown_until_apply_falls_back_to_the_prior_state(estate):
    vm = estate.vm("vm", known="old", later="old")
    after = {"name": "vm", "labels": {"known": "new"}}
    unknown = {"labels": {"later": True, "fresh": True}, "terraform_labels": True, "effective_labels": True}
    unknown["self_link"] = True
    [finding] = scan_plan(
        estate, [entry(estate.resources[0], ["delete", "create"], after=after, after_unknown=unknown)]
    ).findings
    assert (finding.resource, [change.field for change in finding.changes]) == (vm, ["labels.known"])


@pytest.mark.parametrize("unknown", [True, [True], [False, True]])
def test_pools_that_are_partly_unknown_raise_nothing(estate, unknown):
    group = estate.group("web", estate.template("t"), pools=[estate.pool("lb")])
    after = estate.attributes(group) | {
        "target_pools": [API + "x", None][-len(unknown) :] if unknown is not True else None
    }
    change = entry(estate.resources[-1], ["update"], after=after, after_unknown={"target_pools": unknown})
    assert found(scan_plan(estate, [change])) == []


def test_a_replacement_under_another_name_says_nothing_of_the_old_resource(estate):
    after = estate.attributes(estate.vm("vm", env="dev")) | labelled(env="prod") | {"name": "other"}
    assert found(scan_plan(estate, [entry(estate.resources[0], ["delete", "create"], after=after)])) == []


def test_a_planned_creation_is_missing_only_if_it_was_deleted_outside(estate):
    del estate.world[estate.vm("vm")]
    create = [entry(estate.resources[0], ["create"], before=None)]
    deleted = [entry(estate.resources[0], ["delete"], after=None)]
    assert found(scan_plan(estate, create, prior=[])) == []
    assert found(scan_plan(estate, create, prior=[], resource_drift=deleted)) == [("resource-missing", "vm")]


def test_a_planned_value_that_is_sensitive_is_masked(estate):
    after = estate.attributes(estate.vm("vm", token="old")) | labelled(token="hush")
    change = entry(estate.resources[0], ["update"], after=after, after_sensitive={"labels": {"token": True}})
    report = scan_plan(estate, [change])
    assert found(report) == [("label-drift", "vm")]
    assert "hush" not in repr(report)


def test_an_errored_plan_and_a_state_are_refused_as_plans(estate):
    assert "plan that failed" in scan_plan(estate, [], errored=True).gaps[0].message
    report = scan(estate.sim.url, [], plans=[estate.save()])
    assert reasons(report) == ["state-unreadable"]
    assert "Pass it as --state" in report.gaps[0].message
