"""Real operations and audit log entries, read as the feed. The expected answers are model-labelled."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from driftd import Config
from driftd.engine.feed import ChangeFeed
from driftd.gcp.clients import Clients
from tests.estate import QUICK, read_json
from tests.terraform.backends.servers import Reply, serving

USER, SCHEDULER = "user@example.com", "service-123456012345@compute-system.iam.gserviceaccount.com"
GKE = "service-12340002@container-engine-robot.iam.gserviceaccount.com"
CENTRAL_A, CENTRAL_C = "zones/us-central1-a", "zones/us-central1-c"

# The target below its project, the principal, the operation and the tool.
SUCCEEDED = {
    "operation-address-set-labels": ("regions/us-central1/addresses/c7n-address-default-59ea", USER, "setLabels", None),
    "operation-mig-repair": (f"{CENTRAL_C}/instances/apache-instance-7ssf", None, "recreateInstance", None),
    "operation-preempted": (f"{CENTRAL_C}/instances/spot-vm-termination", "system", "preempted", None),
    "operation-schedule-stop": (f"{CENTRAL_C}/instances/start-and-stop-vm", SCHEDULER, "stop", None),
    "operation-subnetwork-patch": ("regions/us-central1/subnetworks/default", USER, "patch", None),
    "entry-console-autoscaler-last": (f"{CENTRAL_A}/autoscalers/instance-group-1", USER, "insert", "console"),
    "entry-gke-mig-last": (
        "zones/europe-west1-b/instanceGroupManagers/gke-gke2-default-pool-11b6ca8e-grp",
        *(GKE, "insert", "gke"),
    ),
    "entry-mig-no-principal-last": (f"{CENTRAL_C}/instances/an-instance-name-b45c", None, "insert", "mig"),
    "entry-schedule-stop-last": (f"{CENTRAL_C}/instances/start-and-stop-vm", SCHEDULER, "stop", None),
    "entry-set-labels-last": ("zones/asia-southeast1-b/instances/instance-1", None, "setLabels", None),
    "entry-system-preempted": (f"{CENTRAL_C}/instances/spot-vm-termination", USER, "preempted", None),
    "entry-terraform-last": ("global/targetHttpsProxies/https-lb-proxy", USER, "insert", "terraform"),
}
UNDER_WAY = {
    "operation-firewall-patch": ("global/firewalls/test", None, "patch", None),
    "operation-instance-set-labels": (f"{CENTRAL_C}/instances/test-vm", USER, "setLabels", None),
    "operation-instance-set-metadata": (f"{CENTRAL_A}/instances/distinct-lab", USER, "setMetadata", None),
    "operation-project-metadata": ("", USER, "setCommonInstanceMetadata", None),
    "entry-console-instance-first": ("zones/us-east1-b/instances/example", USER, "insert", "console"),
    "entry-console-route-first": ("global/routes/test-route-2", USER, "insert", "console"),
    "entry-console-router-first": ("regions/us-central1/routers/test-router-2", USER, "insert", "console"),
    "entry-console-snapshot-first": ("zones/us-east1-b/disks/example", USER, "createSnapshot", "console"),
    "entry-console-template-first": ("global/instanceTemplates/custodian-instance-template", USER, "insert", "console"),
    "entry-schedule-stop-first": SUCCEEDED["entry-schedule-stop-last"],
    "entry-set-labels-first": ("zones/asia-southeast1-b/instances/instance-1", USER, "setLabels", None),
    "entry-terraform-first": SUCCEEDED["entry-terraform-last"],
}
NO_CHANGE = (
    *("operation-failed", "entry-data-access-get", "entry-gcloud-denied"),
    *("entry-mig-failed-last", "entry-set-labels-rejected"),
)


def events(reply, project):
    """From a server that ignores every filter."""
    source = "audit-logs" if "entries" in reply else "operations"
    with serving(lambda _: Reply(reply)) as server:
        config = Config(compute={"endpoint": server.url, **QUICK}, changes={"source": source})
        read = ChangeFeed(config, Clients(config.compute)).of_projects({project: datetime(2000, 1, 1, tzinfo=UTC)})
    assert read.problems == {}
    return read.answers[project].events


def read(*samples):
    if "protoPayload" in samples[0]:
        return events({"entries": samples}, samples[0]["logName"].split("/")[1])
    project = samples[0]["targetLink"].split("/")[6]
    return events({"items": {"global": {"operations": samples}}}, project)


def told(event):
    return "/".join(event.target.split("/")[2:]), event.write.principal, event.write.operation, event.write.tool


@pytest.fixture
def sample(corpus):
    return lambda name: read_json(corpus / "changes" / f"{name}.json")


def test_every_sample_has_an_answer(corpus):
    names = {path.stem for path in (corpus / "changes").glob("*.json")}
    assert names == {*SUCCEEDED, *UNDER_WAY, *NO_CHANGE, "operations-aggregated"}


@pytest.mark.parametrize("name", SUCCEEDED)
def test_a_write_that_succeeded_is_one_event(sample, name):
    assert list(map(told, read(sample(name)))) == [SUCCEEDED[name]]


@pytest.mark.parametrize("name", UNDER_WAY)
def test_a_write_under_way_counts_once_it_has_succeeded(sample, name):
    start = sample(name)
    assert not read(start)
    if "operation" in start:
        payload = {key: start["protoPayload"][key] for key in ("serviceName", "methodName", "resourceName")}
        ended = [start, start | {"operation": {"id": start["operation"]["id"], "last": True}, "protoPayload": payload}]
    else:
        ended = [start | {"status": "DONE"}]
    assert list(map(told, read(*ended))) == [UNDER_WAY[name]]


@pytest.mark.parametrize("name", NO_CHANGE)
def test_a_read_or_a_failure_is_no_event(sample, name):
    assert not read(sample(name))


def test_both_sources_tell_the_same_of_one_write(sample):
    [logged] = read(sample("entry-schedule-stop-last"), sample("entry-schedule-stop-first"))
    [listed] = read(sample("operation-schedule-stop"))
    assert (logged.id, logged.target, logged.target_id) == (listed.id, listed.target, "3670725117245009111")
    assert logged.target.project == "gcpdiag-gce5-aaaa"
    asked = datetime(2025, 3, 17, 23, 5, tzinfo=UTC)
    assert [event.write.time.replace(microsecond=0) for event in (logged, listed)] == [asked, asked]


def test_a_whole_reply_gives_every_operation_that_has_a_target(sample):
    found = events(sample("operations-aggregated"), "gcpdiag-gce-vm-performance")
    assert len({event.id for event in found}) == 109
    operations = Counter(event.write.operation for event in found)
    assert operations == {"patch": 62, "insert": 24, "delete": 16, "addInstances": 6, "migrateOnHostMaintenance": 1}
