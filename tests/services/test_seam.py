"""What all services beside Compute share: how they are read, scoped, refused and kept from repairs."""

import json
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from driftd.catalog.rest.loading import service
from driftd.config.load import load_config
from driftd.config.schema import Compute, Config
from driftd.daemon.watch.partial import PartialScans
from driftd.engine.pipeline import Scanner
from driftd.engine.scope import ScanScope
from driftd.gcp.clients import Clients
from driftd.gcp.rest import origin_of
from driftd.ledger.database import Database
from driftd.model.errors import ConfigError
from driftd.model.refs import LINK_ROOT, ref_of, shard_of
from driftd.runtime.rate_limit import ServiceLimiter
from driftd.sim import Fault, Simulator
from tests.estate import reasons, scan
from tests.services.worlds import NUMBER, project, state_of

PUBSUB = "//pubsub.googleapis.com/projects/shop"
POLICY = "//cloudresourcemanager.googleapis.com/projects/shop/iamPolicy"
BUCKET = "//storage.googleapis.com/b/logs"
TOPICS = [f"topic-{number}" for number in range(5)]
USERS = [f"user:{name}@example.com" for name in "abc"]
NETWORK = ("google_compute_network.main", {"id": "projects/shop/global/networks/main", "project": "shop"})
BUCKET_GRANT = (
    "google_storage_bucket_iam_member.read",
    {"id": "b/logs/roles/viewer/allUsers", "bucket": "b/logs", "role": "roles/viewer", "member": "allUsers"},
)


def topic(name, project_name="shop"):
    attributes = {"labels": {"team": "a"}, "effective_labels": {}, "message_retention_duration": "600s"}
    return f"google_pubsub_topic.{name}", {"id": f"projects/{project_name}/topics/{name}", **attributes}


def member(user):
    return f"google_project_iam_member.{user[5]}", {"project": "shop", "role": "roles/viewer", "member": user}


class Cloud:
    """Five topics and three grants on their project, in a state and in the simulator."""

    def __init__(self, sim, folder):
        self.sim, self.state, self.ledger = sim, folder / "terraform.tfstate", folder / "ledger.db"
        self.declare(*map(topic, TOPICS), *map(member, USERS))

    def declare(self, *objects):
        self.state.write_text(state_of(objects))

    def scan(self, *others, **settings):
        self.sim.requests.clear()
        return scan(self.sim.url, [self.state, *others], **settings)

    def drift(self):
        self.sim.edit(f"{PUBSUB}/topics/topic-0", {"messageRetentionDuration": "900s"})

    @property
    def paths(self):
        return sorted(request.path for request in self.sim.requests)


@pytest.fixture
def cloud(tmp_path):
    body = {"labels": {"team": "a"}, "messageRetentionDuration": "600s"}
    world = {f"{PUBSUB}/topics/{name}": {"name": f"projects/shop/topics/{name}", **body} for name in TOPICS}
    world[POLICY] = {"bindings": [{"role": "roles/viewer", "members": USERS}]}
    world[BUCKET] = {"name": "logs", "projectNumber": NUMBER}
    world["projects/shop/global/networks/main"] = {"name": "main", "selfLink": f"{LINK_ROOT}{NETWORK[1]['id']}"}
    with Simulator(project("shop") | world, page_size=2) as sim:
        yield Cloud(sim, tmp_path)


def found(report):
    return [(finding.check, finding.resource) for finding in report.findings]


def test_a_clean_estate_costs_its_pages_and_one_read_of_each_policy(cloud):
    report = cloud.scan()

    assert (report.findings, report.gaps, report.notes) == ((), (), ())
    assert report.coverage.by_project == {"shop": {"google_project_iam_member": 3, "google_pubsub_topic": 5}}
    assert report.api_requests == {("pubsub.topics", "200"): 3 + len(TOPICS), ("projects.projects", "200"): 1}


def test_existence_labels_and_fields_are_checked_and_advice_names_no_repair(cloud):
    cloud.drift()
    cloud.sim.edit(f"{PUBSUB}/topics/topic-1", {"labels": {"team": "b"}})
    cloud.sim.delete(f"{PUBSUB}/topics/topic-2")
    cloud.sim.edit(POLICY, {"bindings": [{"role": "roles/viewer", "members": [USERS[0], "user:B@Example.com"]}]})
    report = cloud.scan()

    assert found(report) == [
        ("resource-missing", f"{POLICY}/roles/viewer/{USERS[2]}"),
        ("resource-missing", f"{PUBSUB}/topics/topic-2"),
        ("attribute-drift", f"{PUBSUB}/topics/topic-0"),
        ("label-drift", f"{PUBSUB}/topics/topic-1"),
    ]
    assert {command[0] for finding in report.findings[1:] for command in finding.commands} == {"terraform"}
    assert not any(finding.advice_parts.fix.commands for finding in report.findings)


def test_a_binding_that_gains_a_member_is_widened_until_the_cloud_is_put_back(cloud):
    def declare(members):
        cloud.declare(("google_project_iam_binding.v", {"project": "shop", "role": "roles/viewer", "members": members}))

    declare(USERS[:2])
    [opened] = cloud.scan(ledger=cloud.ledger).findings
    declare(USERS)
    [absorbed] = cloud.scan(ledger=cloud.ledger).findings
    declare([*USERS, "user:d@example.com"])
    [lost] = cloud.scan().findings

    assert (opened.check, opened.severity, opened.changes[0].actual) == ("access-widened", "critical", (USERS[2],))
    assert (absorbed.id, absorbed.status) == (opened.id, "absorbed")
    assert lost.check == "attribute-drift"


def test_no_repair_writes_even_when_a_finding_is_named(cloud, driftd):
    cloud.drift()
    cloud.sim.edit(f"{PUBSUB}/topics/topic-1", {"labels": {"team": "b"}})
    cloud.sim.delete(f"{PUBSUB}/topics/topic-2")
    named = [word for finding in cloud.scan().findings for word in ("--finding", finding.id)]
    flags = ("--state", cloud.state, "--endpoint", cloud.sim.url, "--ledger", cloud.ledger, "--format", "json")

    assert driftd("fix", *flags).report["actions"] == []
    assert [each["result"] for each in driftd("fix", *named, "--apply", "--yes", *flags).report["actions"]] == [
        "refused"
    ] * 3
    assert not any(request.is_write for request in cloud.sim.requests)


def test_the_code_gives_a_location_and_ignore_changes(cloud):
    cloud.drift()
    cloud.sim.edit(f"{PUBSUB}/topics/topic-1", {"messageRetentionDuration": "900s"})
    cloud.declare(topic("topic-0"), topic("topic-1"))
    lifecycles = {"topic-0": "", "topic-1": "lifecycle {\n ignore_changes = [message_retention_duration]\n}"}
    (cloud.state.parent / "main.tf").write_text(
        "".join(
            f'resource "google_pubsub_topic" "{name}" {{\n name = "{name}"\n labels = {{ team = "a" }}\n'
            f' message_retention_duration = "600s"\n {lifecycle}\n}}\n'
            for name, lifecycle in lifecycles.items()
        )
    )
    findings = scan(cloud.sim.url, [], repos=[{"path": cloud.state.parent}]).findings

    assert [(each.status, each.location.line) for each in findings] == [("open", 1), ("ignored", 7)]
    assert findings[0].snippet == 'message_retention_duration = "900s"'


def test_labels_under_another_name_are_found_in_the_code_and_in_ignore_changes(cloud):
    path = "projects/shop/locations/us-east1/clusters/main"
    cloud.declare(("google_container_cluster.main", {"id": path, "resource_labels": {"team": "a", "env": "dev"}}))
    cloud.sim.edit(
        f"//container.googleapis.com/{path}",
        {"name": "main", "location": "us-east1", "resourceLabels": {"team": "b", "env": "dev"}},
    )
    (cloud.state.parent / "main.tf").write_text(
        'resource "google_container_cluster" "main" {\n resource_labels = { team = "a", env = "dev" }\n'
        ' lifecycle {\n ignore_changes = [resource_labels["team"]]\n }\n}\n'
    )
    findings = scan(cloud.sim.url, [], repos=[{"path": cloud.state.parent}]).findings

    assert [(each.check, each.status) for each in findings] == [("label-drift", "ignored")]


def test_a_list_that_omits_a_resource_is_corrected_by_a_get(cloud):
    cloud.sim.faults.append(Fault("omit", f"{PUBSUB}/topics"))
    report = cloud.scan()

    assert (report.findings, report.coverage.not_compared) == ((), {})


def test_a_partial_list_proves_no_absence(cloud):
    cloud.declare(("google_redis_instance.gone", {"id": "projects/shop/locations/us-east1/instances/gone"}))
    assert [check for check, _ in found(cloud.scan())] == ["resource-missing"]
    cloud.sim.faults.append(Fault("partial", "//redis.*"))
    report = cloud.scan()

    assert (report.findings, reasons(report)) == ((), ["unreachable"])


def test_children_are_listed_once_for_each_parent_and_are_missing_with_it(cloud):
    zone = "projects/shop/managedZones/gone"
    cloud.declare(*((f"google_dns_record_set.{name}", {"id": f"{zone}/rrsets/{name}.example./A"}) for name in "ab"))

    assert [check for check, _ in found(cloud.scan())] == ["resource-missing"] * 2
    assert cloud.paths.count(f"//dns.googleapis.com/{zone}/rrsets") == 1


@pytest.mark.parametrize(("fault", "expected"), [(None, ["attribute-drift"]), ("internal", [])])
def test_a_difference_counts_only_after_a_get_where_a_list_may_hold_less(cloud, monkeypatch, fault, expected):
    monkeypatch.setitem(vars(service("pubsub").kinds["pubsub.topics"]), "confirms", True)
    cloud.drift()
    cloud.sim.faults += [Fault(fault, f"{PUBSUB}/topics/*")] if fault else []
    report = cloud.scan()

    assert ([check for check, _ in found(report)], report.complete) == (expected, not fault)
    assert {path for path in cloud.paths if "/topics/" in path and ":" not in path} == {f"{PUBSUB}/topics/topic-0"}


@pytest.mark.parametrize("fault", ["unauthenticated", "unrelated", "not-found", "unavailable"])
def test_a_failure_that_is_no_refusal_is_a_gap(cloud, fault):
    cloud.sim.faults.append(Fault(fault, "//pubsub.*"))
    report = cloud.scan()

    assert (report.findings, report.exit_code()) == ((), 2)


def test_services_that_refuse_are_one_note_until_they_are_named(cloud):
    cloud.sim.faults += [Fault("api-disabled", "//pubsub.*"), Fault("permission-denied", "//cloudresourcemanager.*")]
    cloud.scan(ledger=cloud.ledger)
    report = cloud.scan(ledger=cloud.ledger)
    [note] = report.notes

    assert (report.exit_code(), report.coverage.compared) == (0, {})
    assert "enable pubsub.googleapis.com in project" in note
    assert "grant resourcemanager.projects.getIamPolicy" in note
    assert reasons(cloud.scan(services=["pubsub", "projects"])) == ["api-disabled", "permission-denied"]


def test_access_that_is_taken_away_is_a_gap_and_resolves_nothing(cloud):
    cloud.drift()
    before = cloud.scan(ledger=cloud.ledger)
    cloud.sim.faults.append(Fault("permission-denied", "//pubsub.*"))
    report = cloud.scan(ledger=cloud.ledger)

    assert [(gap.reason, gap.collection) for gap in report.gaps] == [("permission-denied", "pubsub.topics")]
    assert found(report) == found(before) != []


def test_a_destroyed_state_of_a_service_that_refuses_has_not_vanished(cloud):
    cloud.sim.faults.append(Fault("permission-denied", "//*"))
    cloud.scan(ledger=cloud.ledger)
    cloud.declare()

    assert cloud.scan(ledger=cloud.ledger).gaps == ()


def test_only_the_listed_services_are_read_and_the_findings_of_others_are_kept(cloud):
    cloud.declare(NETWORK, topic("topic-0"))
    cloud.drift()
    [finding] = cloud.scan(services=["pubsub"], projects=["shop"], ledger=cloud.ledger).findings
    assert all(path.startswith(PUBSUB) for path in cloud.paths)
    report = cloud.scan(services=["compute"], ledger=cloud.ledger)
    assert not any(path.startswith("//") for path in cloud.paths)

    assert (report.findings, report.coverage.not_compared) == ((), {"google_pubsub_topic": 1})
    assert cloud.scan(ledger=cloud.ledger).findings[0].first_seen == finding.first_seen


def test_a_grant_on_a_bucket_is_in_the_buckets_project_whichever_state_has_that(cloud):
    cloud.declare(BUCKET_GRANT)
    other = cloud.state.with_name("bucket.tfstate")
    other.write_text(
        state_of([("google_storage_bucket.logs", {"id": "logs", "name": "logs", "project": "shop"})]).replace(
            '"services"', '"other"'
        )
    )
    shards = [cloud.scan(other, shard=f"{number}/3").findings for number in range(3)]
    [finding] = cloud.scan(other, projects=["shop"], ledger=cloud.ledger).findings
    cloud.sim.faults.append(Fault("internal", "//storage.*"))
    [recalled] = cloud.scan(other, projects=["shop"], ledger=cloud.ledger).findings

    assert sorted(map(len, shards)) == [0, 0, 1]
    assert (finding.resource, finding.project) == (f"{BUCKET}/iamPolicy/roles/viewer/allUsers", "shop")
    assert (recalled.id, recalled.project) == (finding.id, "shop")


def test_a_baseline_accepts_a_buckets_drift_and_no_other_shard_drops_the_entry(cloud, driftd):
    cloud.declare(("google_storage_bucket.gone", {"id": "gone", "name": "gone", "project": "shop"}))
    file = cloud.state.with_name("baseline.yaml")
    flags = ("--state", cloud.state, "--endpoint", cloud.sim.url, "--write-baseline", file)
    shards = next(count for count in range(2, 99) if shard_of("shop", count))

    assert driftd("scan", *flags).code == driftd("scan", *flags, "--shard", f"0/{shards}").code == 0
    assert [finding.status for finding in cloud.scan(baseline=file).findings] == ["ignored"]


def test_a_plan_gives_the_values_that_the_code_wants(cloud):
    address, stored = topic("topic-0")
    named = {"address": address, "mode": "managed", "type": "google_pubsub_topic", "name": "topic-0"}
    refreshed = stored | {"message_retention_duration": "900s"}
    plan = {
        "format_version": "1.2",
        "prior_state": {"values": {"root_module": {"resources": [named | {"values": refreshed}]}}},
        "resource_drift": [named | {"change": {"actions": ["update"], "before": stored, "after": refreshed}}],
        "resource_changes": [named | {"change": {"actions": ["update"], "before": refreshed, "after": stored}}],
    }
    (file := cloud.state.with_name("plan.json")).write_text(json.dumps(plan))
    cloud.drift()
    [finding] = scan(cloud.sim.url, [], plans=[file]).findings

    assert (finding.check, finding.basis, finding.changes[0].expected) == ("attribute-drift", "plan", "600s")


def test_a_deletion_that_a_plan_found_is_one_finding_with_or_without_access(cloud):
    address, stored = topic("topic-0")
    named = {"address": address, "mode": "managed", "type": "google_pubsub_topic", "name": "topic-0"}
    drift = [named | {"change": {"actions": ["delete"], "before": stored | {"project": "shop"}}}]
    plan = {"format_version": "1.2", "resource_drift": drift, "resource_changes": []}
    (file := cloud.state.with_name("plan.json")).write_text(json.dumps(plan))
    cloud.sim.delete(f"{PUBSUB}/topics/topic-0")
    seen = cloud.scan(plans=[file])
    cloud.sim.faults.append(Fault("permission-denied", "//*"))

    for report in (seen, cloud.scan(plans=[file])):
        assert [(each.check, each.address) for each in report.findings] == [("resource-missing", address)]


def test_advice_warns_where_an_apply_would_replace_the_resource(cloud):
    path = "projects/shop/subscriptions/jobs"
    cloud.declare(("google_pubsub_subscription.jobs", {"id": path, "enable_message_ordering": False}))
    cloud.sim.edit(f"//pubsub.googleapis.com/{path}", {"name": path, "enableMessageOrdering": True})
    [finding] = cloud.scan().findings

    assert "would replace this subscription" in finding.advice
    assert finding.advice_parts.undo.commands == ()


def test_a_partial_scan_reads_again_only_what_was_touched(cloud):
    config = Config(states=[str(cloud.state)], compute={"endpoint": cloud.sim.url})
    with closing(Scanner(config, Database(cloud.ledger))) as scanner:
        scheduled = scanner.run(ScanScope.of(config), now=datetime.now(UTC))
        cloud.drift()
        cloud.sim.requests.clear()
        touched = ref_of(f"{PUBSUB}/topics/topic-0")
        report = PartialScans(scanner, scheduled, scheduled.report).run([touched], [], None, datetime.now(UTC))

    assert found(report) == [("attribute-drift", touched)]
    assert {path.partition(":")[0] for path in cloud.paths} == {touched}


def test_a_project_number_is_named_if_google_will_and_otherwise_kept(cloud):
    cloud.declare(topic("topic-0", NUMBER))
    assert cloud.scan().coverage.by_project == {"shop": {"google_pubsub_topic": 1}}
    cloud.sim.faults.append(Fault("permission-denied", "//cloudresourcemanager.*"))
    report = cloud.scan()

    assert (report.gaps, report.findings) == ((), ())
    assert report.coverage.by_project == {NUMBER: {"google_pubsub_topic": 1}}


def test_an_entry_that_cannot_be_read_costs_only_itself(cloud):
    address, attributes = topic("topic-0")
    cloud.declare(
        NETWORK, (address, attributes | {"labels": 7}), ("google_pubsub_topic.up", {"id": "projects/shop/topics/.."})
    )
    report = cloud.scan()

    assert (report.gaps, report.coverage.not_compared) == ((), {"google_pubsub_topic": 2})


def test_a_name_cannot_make_a_call_of_another_method(cloud):
    cloud.declare(("google_secret_manager_secret_version.v", {"id": "projects/shop/secrets/s/versions/1:access"}))

    assert reasons(cloud.scan()) == ["api-error"]
    assert cloud.sim.secret_reads == []


def test_a_scan_of_compute_alone_loads_nothing_of_the_other_services(cloud):
    cloud.declare(NETWORK, ("google_compute_network.gone", {"id": "projects/shop/global/networks/gone"}))
    script = (
        "import json, sys, driftd;"
        "report = driftd.scan(driftd.Config(states=[sys.argv[1]], compute={'endpoint': sys.argv[2]}));"
        "print(json.dumps([len(report.findings), list(sys.modules)]))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script, cloud.state, cloud.sim.url], capture_output=True, check=True
    )
    findings, modules = json.loads(printed.stdout)
    others = ("driftd.catalog.rest", "driftd.catalog.services", "driftd.catalog.records", "driftd.gcp.rest")

    assert findings
    assert [name for name in modules if name.startswith(others)] == []
    assert not any(path.startswith("//") for path in cloud.paths)


@pytest.mark.parametrize(
    ("endpoint", "origin"),
    [
        (None, "https://pubsub.googleapis.com"),
        ("https://compute.googleapis.com", "https://pubsub.googleapis.com"),
        ("https://compute-vpc1.p.googleapis.com", "https://pubsub-vpc1.p.googleapis.com"),
        ("http://127.0.0.1:1", "http://127.0.0.1:1/pubsub.googleapis.com"),
        ("https://proxy.example", None),
    ],
)
def test_a_service_follows_computes_endpoint_only_where_that_is_no_guess(endpoint, origin):
    assert origin_of("pubsub", Clients(Compute(endpoint=endpoint))) == origin


def test_a_service_with_its_own_plain_endpoint_gets_no_credentials_and_one_without_gets_no_call(cloud):
    endpoints = {"pubsub": f"{cloud.sim.url}/pubsub.googleapis.com"}
    report = cloud.scan(compute={"endpoint": cloud.sim.url.replace("http", "https")}, endpoints=endpoints)

    assert (report.gaps, report.coverage.compared) == ((), {"google_pubsub_topic": 5})
    assert "set endpoints.projects" in report.notes[0]
    assert not any(key.lower() == "authorization" for request in cloud.sim.requests for key in request.headers)


def test_projects_share_a_services_budget():
    limiter = ServiceLimiter(600, lambda: 0.0, in_all=12)

    assert [limiter.reserve(name, 60) for name in "abcd"] == [0, 0, 5, 10]


@pytest.mark.parametrize(("value", "services"), [("auto", None), ('["compute", "sql"]', ["compute", "sql"])])
def test_services_can_come_from_a_variable(monkeypatch, value, services):
    monkeypatch.setenv("DRIFTD_SERVICES", value)

    assert load_config().services == services


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"services": ["pubsup"]}, "not a service"),
        ({"services": []}, "at least 1"),
        ({"services": "storage"}, "a list"),
        ({"endpoints": {"compute": "http://127.0.0.1:1"}}, "compute.endpoint"),
    ],
)
def test_a_wrong_choice_of_services_is_refused(settings, said):
    with pytest.raises(ConfigError, match=said):
        load_config(overrides=settings)
