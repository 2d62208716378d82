"""`plan-deletes-in-use` beyond templates. tests/e2e/test_in_use.py has every pair of kinds."""

import pytest

from driftd.sim import Fault
from tests.estate import API, CASES, REGION, ZONE
from tests.terraform.state.test_plans import entry, write_plan

CASE = CASES / "plan-health-check-in-use"


@pytest.fixture
def check(estate, driftd):
    def check(*changes):
        """Each of the estate's resources in turn has a list of actions, or that and its planned values."""
        entries = []
        for resource, change in zip(estate.resources, changes, strict=True):
            actions, after = change if isinstance(change, tuple) else (change, {})
            after = None if actions == ["delete"] else resource["instances"][0]["attributes"] | after
            entries.append(entry(resource, actions, after=after))
        return driftd("check-plan", write_plan(estate, entries), "--endpoint", estate.sim.url, "--format=json")

    return check


def messages(result):
    return [finding["message"].partition(": ")[2] for finding in result.report["findings"]]


def health_check(estate):
    return API + estate.of_type("google_compute_health_check", "probe")


def test_a_renamed_health_check_needs_only_the_flag(driftd):
    [finding] = driftd("check-plan", CASE / "plan.json", "--offline", "--format=json").report["findings"]
    assert finding["advice"].endswith(".\nlifecycle {\n  create_before_destroy = true\n}")


@pytest.mark.parametrize(
    ("of_check", "of_service", "is_blocked"),
    [
        (["delete"], ["no-op"], True),
        (["delete"], ["delete"], False),
        (["delete", "create"], (["update"], {"health_checks": [None]}), True),
        (["delete", "create"], ["delete", "create"], False),
        ((["create", "delete"], {"name": "next"}), (["update"], {"health_checks": [None]}), False),
        ((["create", "delete"], {"name": "next"}), ["no-op"], True),
    ],
)
def test_the_order_of_the_actions_decides(estate, check, of_check, of_service, is_blocked):
    links = [health_check(estate)]
    estate.attributes(estate.of_type("google_compute_backend_service", "web"))["health_checks"] = links
    assert check(of_check, of_service).code == int(is_blocked)


def test_a_user_outside_the_plan_is_found_and_a_refused_search_is_a_note(estate, check):
    estate.live("global", "backendServices", "other", healthChecks=[health_check(estate)])
    assert messages(check(["delete"])) == ["probe is deleted while backend service other (outside this plan) uses it."]
    estate.sim.faults.append(Fault("permission-denied"))
    result = check(["delete"])
    assert (result.code, result.report["gaps"]) == (0, [])
    assert "was incomplete" in result.report["notes"][0]


def test_a_search_that_fails_for_another_reason_is_a_gap(estate, check, monkeypatch):
    monkeypatch.setenv("DRIFTD_COMPUTE__BACKOFF", "1ms")
    health_check(estate)
    estate.sim.faults.append(Fault("bad-request"))
    result = check(["delete"])
    assert (result.code, {gap["reason"] for gap in result.report["gaps"]}) == (2, {"api-error"})


def test_a_network_is_judged_from_the_plan_alone_and_says_so(estate, check):
    estate.of_type("google_compute_network", "vpc")
    assert "google_compute_network.vpc outside this plan would not show" in check(["delete"]).report["notes"][0]
    assert estate.sim.requests == []


@pytest.mark.parametrize(("of_attachment", "code"), [(["delete"], 0), (["no-op"], 1)])
def test_an_attachment_speaks_for_its_vm(estate, check, of_attachment, code):
    policy = estate.of_type("google_compute_resource_policy", "nightly")
    estate.attributes(estate.vm("vm"))["resource_policies"] = [API + policy]
    zone = ZONE.partition("/")[2]
    estate.declare("resource_policy_attachment", policy, self_link=None, zone=zone)
    estate.resources[-1]["instances"][0]["attributes"]["instance"] = "vm"
    assert check(["delete"], ["no-op"], of_attachment).code == code


def test_a_nats_addresses_rotate_through_their_own_resource(estate, check):
    links = [API + estate.of_type("google_compute_address", "ip")]
    nat = {"self_link": None, "router": "r", "region": REGION.partition("/")[2], "nat_ips": links}
    estate.declare("router_nat", "projects/acme/nat", **nat)
    estate.declare("router_nat_address", "projects/acme/ips", **nat, name=None, router_nat="nat")
    rotated = (["create", "delete"], {"name": "next"})
    assert check(rotated, ["no-op"], (["update"], {"nat_ips": [None]})).code == 0
    assert messages(check(rotated, ["no-op"], ["no-op"])) == [
        "ip is deleted while google_compute_router_nat_address.ips uses it."
    ]


@pytest.mark.parametrize(("subnetwork", "code"), [("own", 1), ("other", 0)])
def test_an_internal_ip_is_held_only_within_its_subnetwork(estate, check, subnetwork, code):
    subnetworks = f"{API}projects/acme/{REGION}/subnetworks/"
    address = estate.of_type("google_compute_address", "ip")
    estate.attributes(address).update(address="10.0.0.2", subnetwork=f"{subnetworks}own")
    estate.live(REGION, "forwardingRules", "lb", IPAddress="10.0.0.2", subnetwork=subnetworks + subnetwork)
    assert check(["delete"]).code == code


@pytest.mark.parametrize(("folder", "file"), [("prod", "prod/main.tf"), (".", None)])
def test_a_repository_gives_the_place_if_the_plans_root_is_known(tmp_path, driftd, folder, file):
    for root in ("dev", "prod"):
        (tmp_path / root).mkdir()
        (tmp_path / root / "main.tf").write_text('provider "google" {}\nresource "google_compute_health_check" "h" {}')
    (plan := tmp_path / folder / "plan.json").write_bytes((CASE / "plan.json").read_bytes())
    report = driftd("check-plan", plan, "--offline", "--repo", tmp_path, "--format=json").report
    assert report["findings"][0]["location"] == (file and {"file": file, "line": 2})
    assert ("root is not known" in report["notes"][-1]) == (file is None)


def test_a_forwarding_rule_must_be_replaced_along_with_its_address(estate, check):
    estate.attributes(estate.of_type("google_compute_address", "ip"))["address"] = "203.0.113.7"
    estate.attributes(estate.of_type("google_compute_forwarding_rule", "lb"))["ip_address"] = "203.0.113.7"
    [finding] = check((["create", "delete"], {"name": "next"}), ["no-op"]).report["findings"]
    assert "plan with -replace=google_compute_forwarding_rule.lb." in finding["advice"]


@pytest.mark.parametrize(("abandoned", "of_service", "code"), [(0, ["no-op"], 0), (1, ["delete"], 1)])
def test_what_is_abandoned_is_not_deleted(estate, check, abandoned, of_service, code):
    links = [health_check(estate)]
    estate.attributes(estate.of_type("google_compute_backend_service", "web"))["health_checks"] = links
    estate.resources[abandoned]["instances"][0]["attributes"]["deletion_policy"] = "ABANDON"
    assert check(["delete"], of_service).code == code


def test_an_ip_may_pass_to_a_renamed_address_and_a_new_rule(estate, check):
    estate.attributes(estate.of_type("google_compute_address", "ip"))["address"] = "10.0.0.2"
    estate.attributes(estate.of_type("google_compute_forwarding_rule", "lb"))["ip_address"] = "10.0.0.2"
    assert check((["delete", "create"], {"name": "next"}), ["delete", "create"]).code == 0


@pytest.mark.parametrize(("subnetwork", "code"), [("old", 1), ("new", 0)])
def test_a_vm_that_moves_to_another_subnetwork_may_leave_its_network(estate, check, subnetwork, code):
    network = API + estate.of_type("google_compute_network", "vpc")

    def nic(name):
        subnetwork = f"{API}projects/acme/{REGION}/subnetworks/{name}"
        return {"network_interface": [{"network": network, "subnetwork": subnetwork}]}

    estate.attributes(estate.vm("vm")).update(nic("old"))
    assert check((["create", "delete"], {"name": "next"}), (["update"], nic(subnetwork))).code == code
