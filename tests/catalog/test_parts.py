"""Resources that live inside another, a project's own settings, and what an organisation owns."""

import json

import pytest

from driftd import Change, Ref
from driftd.sim import Fault
from driftd.sim.store import project_number
from tests.estate import API, REGION, ZONE, found, reasons, scan

POLICY = "locations/global/firewallPolicies/1234"
VIEWER = "roles/compute.viewer"


def declare(estate, type_name, label="it", **attributes):
    entry = {"mode": "managed", "type": f"google_compute_{type_name}", "name": label}
    estate.resources.append(entry | {"instances": [{"attributes": attributes}]})


@pytest.fixture
def router(estate):
    return estate.world[estate.live(REGION, "routers", "edge", nats=[{"name": "out", "minPortsPerVm": 64}])]


@pytest.fixture
def router_with_nat(estate, router):
    declare(estate, "router_nat", name="out", project="acme", region="us-central1", router="edge", min_ports_per_vm=64)
    return router


@pytest.mark.parametrize(
    ("path", "project", "scope", "collection", "name", "whole"),
    [
        ("projects/p", "p", "global", "projects", "p", None),
        ("projects/p/metadata/a/b", "p", "global", "metadata", "a/b", "projects/p"),
        ("projects/p/zones/z-1-a/instanceSettings", "p", "zones/z-1-a", "instanceSettings", "instanceSettings", None),
        ("projects/p/global/images/family/f", "p", "global", "images", "family/f", None),
        ("projects/p/regions/r/routers/e/nats/n", "p", "regions/r", "nats", "n", "projects/p/regions/r/routers/e"),
        (POLICY, "(organization)", "global", "firewallPolicies", "1234", None),
        (f"{POLICY}/rules/7", "(organization)", "global", "rules", "7", POLICY),
    ],
)
def test_each_form_of_path_is_split(path, project, scope, collection, name, whole):
    ref = Ref(path)
    assert (ref.project, ref.scope, ref.collection, ref.name, ref.whole) == (
        project,
        scope,
        collection,
        name,
        whole or path,
    )


def test_a_part_is_read_with_its_parent_and_named_by_its_own_path(estate, router_with_nat):
    router_with_nat["nats"][0]["minPortsPerVm"] = 128

    [finding] = estate.scan().findings

    assert finding.resource == f"projects/acme/{REGION}/routers/edge/nats/out"
    assert (finding.title, finding.changes) == ("edge/nats/out", (Change("min_ports_per_vm", 64, 128),))
    assert [request.path for request in estate.asked("routers")] == ["projects/acme/aggregated/routers"]


def test_a_part_is_missed_only_once_a_get_of_its_parent_agrees(estate, router_with_nat):
    estate.sim.faults.append(Fault("omit", path="*aggregated/routers"))
    assert (found(estate.scan()), len(estate.asked("routers/edge"))) == ([], 1)

    del router_with_nat["nats"]
    assert found(estate.scan()) == [("resource-missing", "out")]


def test_a_parts_finding_is_held_through_a_gap_and_absorbed_by_a_refresh(estate, timeline, router_with_nat):
    router_with_nat["nats"][0]["minPortsPerVm"] = 128
    assert timeline.statuses() == [("attribute-drift", "open")]

    estate.sim.faults.append(Fault("permission-denied", path="*routers*"))
    assert timeline.statuses() == [("attribute-drift", "open")]

    estate.sim.faults.clear()
    estate.resources[0]["instances"][0]["attributes"]["min_ports_per_vm"] = 128
    assert timeline.statuses(estate.save(serial=2)) == [("attribute-drift", "absorbed")]

    router_with_nat["nats"][0]["minPortsPerVm"] = 64
    estate.resources[0]["instances"][0]["attributes"]["min_ports_per_vm"] = 64
    assert timeline.statuses(estate.save(serial=3)) == []


def test_a_type_that_sets_some_fields_has_the_say_on_them_from_any_state(estate, router_with_nat):
    first, second = (f"projects/acme/{REGION}/addresses/{name}" for name in ("first", "second"))
    estate.resources[0]["instances"][0]["attributes"]["nat_ips"] = [API + first]
    place = {"project": "acme", "region": "us-central1", "router": "edge"}
    declare(estate, "router_nat_address", router_nat="out", nat_ips=[second], **place)
    states = [estate.save(f"{n}.tfstate", lineage=str(n), resources=[each]) for n, each in enumerate(estate.resources)]

    router_with_nat["nats"][0]["natIps"] = [API + second]
    report = estate.scan(*states)
    assert (report.findings, sum(report.coverage.compared.values())) == ((), 2)

    router_with_nat["nats"][0]["natIps"] = [API + first]
    [finding] = estate.scan(*states).findings
    assert (finding.address, finding.source) == ("google_compute_router_nat_address.it", str(states[1]))


def test_a_projects_settings_are_one_resource_whose_finding_outlives_a_scan_without_its_state(estate, timeline):
    declare(estate, "project_metadata", project="acme", metadata={})
    declare(estate, "project_default_network_tier", project="acme", network_tier="STANDARD")
    states = [estate.save(f"{n}.tfstate", lineage=str(n), resources=[each]) for n, each in enumerate(estate.resources)]

    [finding] = timeline.scan(*states).findings
    assert (finding.resource, finding.changes) == ("projects/acme", (Change("network_tier", "STANDARD", "PREMIUM"),))
    assert finding.address == "google_compute_project_default_network_tier.it"

    states[1].write_text("{")
    assert timeline.statuses(*states) == [("attribute-drift", "open")]


def test_a_destroy_that_leaves_only_the_project_is_no_vanished_state(estate, timeline):
    declare(estate, "project_default_network_tier", project="acme", network_tier="PREMIUM")
    timeline.scan()

    assert timeline.scan(estate.save(serial=2, resources=[])).gaps == ()


def test_a_project_that_stops_being_a_shared_vpc_host_is_seen(estate):
    declare(estate, "shared_vpc_host_project", project="acme", id="acme")
    estate.world["projects/acme"] = {"xpnProjectStatus": "HOST"}
    assert estate.scan().findings == ()

    estate.world["projects/acme"] = {}
    assert estate.scan().findings[0].changes == (Change("shared_vpc_host", expected=True, actual=False),)


@pytest.fixture
def organisation_rule(estate):
    estate.world[POLICY] = {"kind": "compute#firewallPolicy", "name": "1234", "rules": []}
    declare(estate, "firewall_policy_rule", firewall_policy=POLICY, priority=7, action="deny")


@pytest.mark.usefixtures("organisation_rule")
def test_only_shard_0_scans_what_an_organisation_owns(estate):
    first, second = (estate.scan(shard=f"{number}/2") for number in (0, 1))

    assert [(finding.check, finding.resource) for finding in first.findings] == [
        ("resource-missing", f"{POLICY}/rules/7")
    ]
    assert (second.findings, second.coverage.not_compared) == ((), {})
    assert {request.path for request in estate.sim.requests} == {POLICY}


@pytest.mark.usefixtures("organisation_rule")
def test_a_scan_of_named_projects_takes_in_the_organisation_only_if_that_is_named_too(estate):
    estate.vm("web")
    without, named = (estate.scan(projects=["acme", *more]) for more in ([], ["(organization)"]))

    assert (found(without), without.coverage.not_compared) == ([], {"google_compute_firewall_policy_rule": 1})
    assert (found(named), named.gaps) == ([("resource-missing", "7")], ())
    assert estate.asked("(organization)") == []


@pytest.mark.usefixtures("organisation_rule")
def test_a_refusal_in_the_organisation_is_a_gap_that_says_where_to_grant(estate):
    estate.sim.faults.append(Fault("permission-denied"))

    [gap] = estate.scan().gaps

    assert gap.project == "(organization)"
    assert "Grant compute.firewallPolicies.get on the organisation or folder" in gap.message


@pytest.fixture
def shared_subnet(estate):
    """In a project where state manages nothing else."""
    estate.project = "host"
    estate.template("not-ours", managed=False)
    return estate.live(REGION, "subnetworks", "shared")


def test_grants_take_one_request_and_do_not_make_their_project_ours(estate, shared_subnet):
    condition = {"title": "office hours", "expression": "true"}
    for name in ("Ann", "bob"):
        declare(
            estate, "subnetwork_iam_member", name, subnetwork=shared_subnet, role=VIEWER, member=f"user:{name}@x.io"
        )
    declare(
        estate,
        "subnetwork_iam_binding",
        subnetwork=shared_subnet,
        role=VIEWER,
        members=["group:a@x.io"],
        condition=[condition],
    )
    estate.world[f"{shared_subnet}/iamPolicy"] = {
        "version": 3,
        "bindings": [
            {"role": VIEWER, "members": ["user:ann@x.io", "user:stranger@x.io"]},
            {"role": VIEWER, "members": ["group:a@x.io", "user:bob@x.io"], "condition": condition},
        ],
    }

    drifted, missing = estate.scan().findings

    assert (missing.check, missing.resource) == (
        "resource-missing",
        f"{shared_subnet}/iamMembers/{VIEWER}/user:bob@x.io",
    )
    assert drifted.changes == (Change("members", (), ("user:bob@x.io",)),)
    assert [request.path for request in estate.sim.requests] == [
        f"{shared_subnet}/getIamPolicy",
        "projects/host/aggregated/operations",
    ]


def test_a_binding_that_keeps_a_role_empty_is_silent_until_someone_is_added(estate, shared_subnet):
    declare(estate, "subnetwork_iam_binding", subnetwork=shared_subnet, role=VIEWER, members=[])
    assert estate.scan().findings == ()

    estate.world[f"{shared_subnet}/iamPolicy"] = {"bindings": [{"role": VIEWER, "members": ["allUsers"]}]}
    assert estate.scan().findings[0].changes == (Change("members", (), ("allUsers",)),)


def test_an_authoritative_policy_names_each_grant_that_was_added_or_removed(estate, shared_subnet):
    policy = {"bindings": [{"role": VIEWER, "members": ["user:a@x.io", "user:b@x.io"]}]}
    declare(estate, "subnetwork_iam_policy", subnetwork=shared_subnet, policy_data=json.dumps(policy))
    estate.world[f"{shared_subnet}/iamPolicy"] = {
        "bindings": [{"role": VIEWER, "members": ["user:b@x.io", "allUsers"]}]
    }

    [finding] = estate.scan().findings

    assert finding.changes == (Change("policy_data", (f"{VIEWER}/user:a@x.io",), (f"{VIEWER}/allUsers",)),)


def test_every_page_of_a_list_of_parts_is_read_before_any_is_missed(estate):
    group = estate.live(ZONE, "networkEndpointGroups", "web")
    endpoints = [{"ip_address": f"10.0.0.{number}", "port": 80, "instance": "vm"} for number in range(5)]
    place = {"project": "acme", "zone": "us-central1-a", "network_endpoint_group": "web"}
    declare(estate, "network_endpoints", network_endpoints=endpoints, **place)
    for number, each in enumerate(endpoints):
        body = {"ipAddress": each["ip_address"], "port": 80, "instance": f"{API}projects/acme/{ZONE}/instances/vm"}
        estate.world[f"{group}/networkEndpoints/{number}"] = body
    estate.sim.page_size = 2
    assert (estate.scan().findings, len(estate.asked("listNetworkEndpoints"))) == ((), 3)

    estate.sim.faults.append(Fault("unrelated", path="*listNetworkEndpoints"))
    report = estate.scan()
    assert (report.findings, reasons(report)) == ((), ["api-error"])


@pytest.mark.parametrize("is_invalid", [False, True])
def test_a_route_policy_is_missed_whichever_way_the_router_says_so(estate, router, is_invalid):
    declare(estate, "router_route_policy", project="acme", region="us-central1", router="edge", name="in")
    estate.sim.absent_parts_are_invalid = is_invalid

    assert found(estate.scan()) == [("resource-missing", "in")]


def test_a_named_port_is_missed_by_itself_unless_a_state_manages_its_group(estate):
    group = estate.live(ZONE, "instanceGroups", "nodes")
    manager = API + group.replace("instanceGroups", "instanceGroupManagers")
    declare(
        estate, "instance_group_named_port", group=manager, port=80, project="acme", zone="us-central1-a", name="http"
    )
    assert found(estate.scan()) == [("resource-missing", "http:80")]

    estate.declare("instance_group", group, named_port=[])
    report = estate.scan()
    assert (found(report), report.coverage.not_compared) == ([("attribute-drift", "nodes")], {})


def test_a_part_that_does_not_say_where_it_is_is_counted_and_is_no_gap(estate):
    declare(estate, "router_interface", router="edge")

    report = estate.scan()

    assert (report.gaps, report.coverage.not_compared) == ((), {"google_compute_router_interface": 1})


@pytest.fixture
def by_number(estate, router_with_nat):
    estate.resources[0]["instances"][0]["attributes"]["project"] = project_number("acme")
    return router_with_nat


def test_a_project_that_a_state_knows_only_by_number_is_scanned_once_under_its_id(estate, by_number):
    by_number["nats"][0]["minPortsPerVm"] = 128
    numbered = estate.save("nat.tfstate", lineage="nat")
    estate.resources.clear()
    estate.template("web")

    report = estate.scan(numbered, estate.save())

    assert (report.projects, [finding.project for finding in report.findings]) == (("acme",), ["acme"])
    assert [request.path for request in estate.asked(project_number("acme"))] == [f"projects/{project_number('acme')}"]


def test_another_state_that_knows_the_number_saves_the_request(estate, by_number):
    numbered = estate.save("nat.tfstate", lineage="nat")
    estate.resources.clear()
    estate.attributes(estate.vm("web"))["project"] = project_number("acme")

    report = estate.scan(numbered, estate.save())

    assert (report.findings, report.coverage.not_compared, estate.asked(project_number("acme"))) == ((), {}, [])


def test_a_number_that_google_will_not_name_leaves_its_state_unread(estate, timeline, by_number):
    by_number["nats"][0]["minPortsPerVm"] = 128
    assert timeline.statuses() == [("attribute-drift", "open")]
    estate.sim.faults.append(Fault("permission-denied", path=f"projects/{project_number('acme')}"))

    report = timeline.scan()

    assert (found(report), reasons(report)) == ([("attribute-drift", "out")], ["permission-denied", "state-unreadable"])
    assert any("compute.projects.get" in gap.message for gap in report.gaps)


def test_no_template_is_deleted_while_a_project_that_could_use_it_has_no_name(estate, shop):
    estate.vm("web")
    estate.template("old", managed=False)
    declare(estate, "project_metadata_item", project=project_number("other"), key="a", value="b")
    estate.sim.faults.append(Fault("permission-denied", path=f"projects/{project_number('other')}"))

    report = shop.fix()

    assert (report.complete, report.actions, shop.writes) == (False, (), [])


def test_a_part_that_names_its_parent_by_numeric_id_is_found(estate):
    policy = estate.world[estate.live("global", "firewallPolicies", "edge", rules=[{"priority": 7, "action": "allow"}])]
    declare(
        estate, "network_firewall_policy_rule", project="acme", firewall_policy=policy["id"], priority=7, action="deny"
    )

    assert found(estate.scan()) == [("firewall-widened", "7")]


def test_states_that_ask_for_the_same_grant_or_the_same_host_are_no_rivals(estate, shared_subnet):
    declare(estate, "subnetwork_iam_member", subnetwork=shared_subnet, role=VIEWER, member="allUsers")
    declare(estate, "shared_vpc_host_project", project="acme", id="acme")
    other = estate.save("other.tfstate", lineage="other")
    declare(estate, "project_default_network_tier", project="acme", network_tier="STANDARD")
    estate.world["projects/acme"] = {"xpnProjectStatus": "HOST"}

    report = estate.scan(estate.save(), other)

    assert found(report) == [("attribute-drift", "acme"), ("resource-missing", f"{VIEWER}/allUsers")]


@pytest.mark.parametrize("edit", [{"priority": 8}, {"security_policy": "other"}])
def test_a_plan_to_replace_a_part_with_another_is_no_drift_in_the_one_that_exists(estate, edit):
    estate.live("global", "securityPolicies", "edge", rules=[{"priority": 7, "action": "allow"}])
    named = {"type": "google_compute_security_policy_rule", "name": "it"}
    before = {"project": "acme", "security_policy": "edge", "priority": 7, "action": "allow"}
    change = {"actions": ["delete", "create"], "before": before, "after": before | edit}
    plan = {
        "format_version": "1.2",
        "planned_values": {},
        "prior_state": {"values": {"root_module": {"resources": [named | {"values": before}]}}},
        "resource_changes": [named | {"change": change}],
    }
    (estate.folder / "plan.json").write_text(json.dumps(plan))

    report = scan(estate.sim.url, [], plans=[estate.folder / "plan.json"])

    assert (found(report), report.gaps, sum(report.coverage.compared.values())) == ([("code-not-applied", "7")], (), 1)
    assert report.findings[0].summary == f"The plan would replace this security policy rule, for {', '.join(edit)}."


def test_an_attachment_that_terraform_destroyed_is_no_drift_while_its_vm_keeps_a_copy(estate, timeline):
    vm, disk = estate.vm("web"), estate.of_type("google_compute_disk", "data")
    estate.attributes(vm)["attached_disk"] = [{"source": API + disk}]
    estate.world[vm]["disks"] = attached = [{"source": API + disk}]
    declare(estate, "attached_disk", instance=vm, disk=disk, project="acme", zone="us-central1-a")
    assert timeline.statuses() == []

    estate.resources.pop()
    estate.world[vm]["disks"] = []
    assert [timeline.statuses(estate.save(serial=2)) for _ in range(3)] == [[], [], []]

    # The VM's own entry now declares it, so its loss counts.
    estate.world[vm]["disks"] = attached
    assert timeline.statuses(estate.save(serial=3)) == []
    estate.world[vm]["disks"] = []
    assert timeline.statuses(estate.save(serial=3)) == [("attribute-drift", "open")]


def test_a_named_port_that_terraform_destroyed_is_no_drift_on_its_mig(estate, timeline):
    group = estate.group("web", estate.template("t"), scope=ZONE)
    estate.attributes(group)["named_port"] = [{"name": "http", "port": 80}]
    estate.world[group]["namedPorts"] = [{"name": "http", "port": 80}]
    declare(
        estate, "instance_group_named_port", group="web", name="http", port=80, project="acme", zone="us-central1-a"
    )
    assert timeline.statuses() == []

    estate.resources.pop()
    del estate.world[group]["namedPorts"]
    assert [timeline.statuses(estate.save(serial=2)) for _ in range(2)] == [[], []]
