"""`plan-reverts-drift`, on a recorded plan and on single edits."""

import pytest

from driftd.report import Format
from driftd.sim import Fault, Simulator
from tests.estate import API, CASES, labelled, read_json
from tests.terraform.state.test_plans import entry, write_plan

CASE = CASES / "plan-hides-edits"
AUTOSCALER = "projects/acme-prod/regions/us-central1/autoscalers/web-autoscaler"


@pytest.fixture
def check(estate, driftd):
    def check(found, planned, *flags, actions=("update",), **marks):
        """The last resource was ``found`` so by the refresh, and is ``planned`` to be so."""
        resource = estate.resources[-1]
        stored = resource["instances"][0]["attributes"]
        drift = entry(resource, ["update"], after=stored | found)
        change = entry(resource, list(actions), before=stored | found, after=stored | planned, **marks)
        plan = write_plan(estate, [change], resource_drift=[drift])
        return driftd("check-plan", plan, "--endpoint", estate.sim.url, "--format=json", *flags)

    return check


def changes(result):
    return [(c["field"], c["expected"], c["actual"]) for f in result.report["findings"] for c in f["changes"]]


def test_a_recorded_plan_names_what_it_undoes_and_who_wrote_it(driftd):
    with Simulator(read_json(CASE / "world.json")) as sim:
        sim.caller = "oncall@example.com"
        sim.record(AUTOSCALER)
        result = driftd("check-plan", CASE / "plan.json", "--endpoint", sim.url, "--format=json")
    reverts = (finding for finding in result.report["findings"] if finding["check"] == "plan-reverts-drift")
    findings = {finding["resource"].rpartition("/")[2]: finding for finding in reverts}
    assert {name: [change["field"] for change in f["changes"]] for name, f in findings.items()} == {
        "allow-iap-ssh": ["source_ranges"],
        "api-mig": ["target_pools", "target_size"],
        "armor": ["rule"],
        "db-001": ["labels.env", "labels.team"],
        "nat": [],
        "shop-backend-default": ["timeout_sec"],
        "shop-cert": [],
        "shop-url-map": ["default_service"],
        "web-autoscaler": ["autoscaling_policy.max_replicas"],
    }
    assert ("autoscaling_policy.max_replicas", 6, 20) in changes(result)
    assert [write["principal"] for write in findings["web-autoscaler"]["changed_by"]] == ["oncall@example.com"]


def test_only_what_changed_outside_and_changes_again_is_named(estate, check):
    estate.vm("vm", undone="a", adopted="a", edited="a")
    found, planned = labelled(undone="b", adopted="b", edited="a"), labelled(undone="a", adopted="b", edited="c")
    assert changes(check(found, planned)) == [("labels.undone", "a", "b")]


def test_of_a_set_only_the_outside_members_are_named(estate, check):
    estate.attributes(estate.vm("vm"))["tags"] = ["kept", "lost", "retired"]
    result = check({"tags": ["kept", "retired", "urgent"]}, {"tags": ["kept", "lost", "new"]})
    assert changes(result) == [("tags", ["lost"], ["urgent"])]


def test_it_fails_only_when_asked_to(estate, check):
    estate.vm("vm", env="a")
    assert [check(labelled(env="b"), {}, *flags).code for flags in ([], ["--fail-on=info"])] == [0, 1]


def test_a_feed_that_is_refused_is_a_note_and_offline_reads_none(estate, check):
    estate.vm("vm", env="a")
    assert (check(labelled(env="b"), {}, "--offline").report["findings"][0]["changed_by"], estate.sim.requests) == (
        None,
        [],
    )
    estate.sim.faults.append(Fault("permission-denied"))
    result = check(labelled(env="b"), {})
    assert (result.code, result.report["findings"][0]["changed_by"]) == (0, None)
    assert "who last wrote is not known" in result.report["notes"][-1]


@pytest.mark.parametrize("form", list(Format))
@pytest.mark.parametrize("side", ["before_sensitive", "after_sensitive"])
def test_no_secret_is_shown(estate, check, form, side):
    estate.attributes(estate.vm("vm", token="hush-1"))["metadata"] = {"password": "hush-2"}
    found = labelled(token="hush-3") | {"metadata": {"password": "hush-4"}}
    result = check(found, {}, "--offline", "--format", form, **{side: {"labels": {"token": True}}})
    assert ("plan-reverts-drift" in result.out, "hush" in result.out + result.err) == (True, False)


def test_a_mig_that_was_rolled_back_by_hand(estate, check):
    old, new = estate.template("old"), estate.template("new")
    estate.group("web", new)
    assert changes(check({"version": [{"instance_template": API + old}]}, {})) == [("version", [new], [old])]


@pytest.mark.parametrize("key", ["ssh-keys", "windows-keys"])
def test_login_keys_that_were_removed_by_hand(estate, check, key):
    estate.attributes(estate.vm("vm"))["metadata"] = {key: "ann:ssh-ed25519 AAAA"}
    assert changes(check({"metadata": {}}, {})) == [(f"metadata.{key}", "(sensitive)", None)]


@pytest.mark.parametrize(("comment", "count"), [("", 1), (' google-ssh {"expireOn":"2020-01-01T00:00:00+0000"}', 0)])
def test_an_added_ssh_key_is_named_unless_it_expires(estate, check, comment, count):
    estate.attributes(estate.vm("vm"))["metadata"] = {}
    result = check({"metadata": {"ssh-keys": f"ann:ssh-ed25519 AAAA{comment}"}}, {})
    assert changes(result) == [("metadata.ssh-keys", None, "(sensitive)")] * count
