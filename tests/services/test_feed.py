"""Last writes, polls and partial scans for the services beside Compute."""

import re
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from driftd.catalog.records import kind_records, service_records
from driftd.config.schema import Config
from driftd.daemon.watch.polling import Follower, Poller
from driftd.engine.feed import ChangeFeed
from driftd.engine.pipeline import Scanner
from driftd.engine.scope import ScanScope
from driftd.gcp.clients import Clients
from driftd.ledger.database import Database
from driftd.model.refs import ServiceRef
from driftd.sim import Fault
from tests.estate import QUICK
from tests.services.shop import ANN, BOB, BUCKET, GRANT, LOGS, OTHER_TOPIC, POLICY, TOPIC, objects, shop_in, viewers
from tests.services.worlds import NUMBER

SECRET = "hunter2-token"
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
ACCOUNT = "ci@shop.iam.gserviceaccount.com"
POOL = "locations/us-east1-b/clusters/c/nodePools/n"


@pytest.fixture
def shop(tmp_path):
    with shop_in(tmp_path) as made:
        yield made


def writers(report):
    return {f.resource: f.changed_by and [w.principal.partition("@")[0] for w in f.changed_by] for f in report.findings}


def feed_of(sim):
    config = Config(compute={"endpoint": sim.url, **QUICK}, changes=LOGS)
    return ChangeFeed(config, Clients(config.compute))


def events(read):
    assert not read.problems
    return [event for answer in read.answers.values() for event in answer.events]


def test_a_resource_has_its_own_writes_and_a_grant_starts_at_the_one_that_names_it(shop):
    shop.sim.edit(POLICY, viewers(ANN, BOB, "user:cy@example.com"), caller="earlier@example.com")
    shop.drift()
    shop.sim.edit(POLICY, viewers(BOB, "user:di@example.com"), caller="later@example.com")
    shop.sim.edit(f"{BUCKET}/iamPolicy", viewers(BOB), caller="policy@example.com")
    shop.sim.edit(OTHER_TOPIC, {}, caller="neighbour@example.com")
    expected = {BUCKET: ["bucket"], TOPIC: ["topic"], GRANT: ["grant", "earlier"]}

    assert writers(shop.scan(changes=LOGS, ledger=shop.ledger)) == expected
    shop.sim.faults.append(Fault("permission-denied", "*entries:list"))
    assert writers(shop.scan(changes=LOGS, ledger=shop.ledger)) == expected


def test_a_grant_has_its_policys_writes_where_no_delta_is_logged_and_then_its_parents_deletion(shop):
    path = "projects/shop/topics/orders"
    grant = {"id": f"{path}/roles/viewer/{ANN}", "topic": path, "role": "roles/viewer", "member": ANN}
    shop.declare([("google_pubsub_topic_iam_member.ann", grant)])
    shop.sim.edit(f"{TOPIC}/iamPolicy", viewers(BOB), caller="policy@example.com")
    shop.sim.edit(TOPIC, {}, caller="topic@example.com")
    assert list(writers(shop.scan(changes=LOGS)).values()) == [["policy"]]

    shop.sim.delete(TOPIC, caller="deleter@example.com")
    assert list(writers(shop.scan(changes=LOGS)).values()) == [["deleter", "policy"]]


def test_a_public_grant_names_who_gave_it(shop):
    shop.sim.edit(f"{BUCKET}/iamPolicy", viewers("allUsers"), caller="eve@example.com")
    shop.sim.edit(f"{BUCKET}/iamPolicy", viewers("allUsers", BOB), caller="later@example.com")

    assert writers(shop.scan(changes=LOGS)) == {f"{BUCKET}/iamPolicy/roles/viewer/allUsers": ["eve"]}


def test_every_kind_that_is_followed_is_found_by_its_search_and_by_a_poll(shop):
    values = {"project": "shop", "location": "us-east1-b", "project_number": NUMBER}
    refs = [
        ServiceRef(f"//{record.host}/" + re.sub(r"\{\+?(\w+)\}", lambda m: values.get(m[1], "logs"), kind.path), "shop")
        for name, record in service_records().items()
        for kind in kind_records(name).values()
        if not kind.path.startswith(("organizations", "folders"))
    ]
    feed = feed_of(shop.sim)
    followed = set(filter(feed.covers, refs))
    for ref in refs:
        shop.sim.edit(str(ref), {}, agent="command/gcloud.any")
    searched = feed.of_resources(dict.fromkeys(followed, LONG_AGO), 30)
    polled = feed.of_projects({"shop": LONG_AGO}, hosts={ref.host for ref in refs})

    assert {ref.split("/")[-2] for ref in refs if ref not in followed} == {"connections", "databases", "users"}
    assert followed == {e.target.whole for e in events(searched)} == {e.target.whole for e in events(polled)}


ADDED = {"additions": [{"name": "a.", "type": "TXT", "rrdata": [SECRET]}], "deletions": [{"name": "b.", "type": "A"}]}
# Each row has the service, the method, the resource's name, the rest of the payload, and the paths in the project.
ENTRIES = [
    ("cloudsql", "cloudsql.instances.update", "instances/db", {"response": {"user": {}}}, ["instances/db"]),
    ("cloudsql", "cloudsql.instances.connect", "instances/db", {}, []),
    ("cloudsql", "cloudsql.instances.update", "instances/db", {"status": {"code": 7}}, []),
    ("iam", "iam.serviceAccounts.actAs", f"projects/-/serviceAccounts/{ACCOUNT}", {}, []),
    ("iam", "google.iam.admin.v1.CreateServiceAccountKey", "projects/-/serviceAccounts/11", {}, []),
    (
        "iam",
        "google.iam.admin.v1.PatchServiceAccount",
        "projects/-/serviceAccounts/11",
        {},
        [f"serviceAccounts/{ACCOUNT}"],
    ),
    (
        "dns",
        "dns.changes.create",
        "managedZones/z",
        {"request": {"change": ADDED}},
        ["managedZones/z/rrsets/a./TXT", "managedZones/z/rrsets/b./A"],
    ),
    ("dns", "dns.changes.create", "managedZones/z", {"request": {"change": "odd"}}, []),
    (
        "container",
        "UpdateCluster",
        "projects/shop/zones/us-east1-b/clusters/c",
        {"request": {"update": {"desiredNodePoolId": "n"}}},
        [POOL, POOL.partition("/nodePools")[0]],
    ),
    (
        "serviceusage",
        "ServiceUsage.BatchEnableServices",
        f"projects/{NUMBER}",
        {"request": {"serviceIds": ["a.com"]}},
        ["services/a.com"],
    ),
    ("serviceusage", "google.longrunning.Operations.GetOperation", "", {}, []),
    ("bigquery", "DatasetService.InsertDataset", "projects/shop/datasets", {}, ["datasets/d", "datasets/d/iamPolicy"]),
    ("pubsub", "Publisher.UpdateTopic", "projects/shop/topics/..", {}, []),
]


def test_odd_entries_name_their_targets_and_nothing_of_a_request_is_kept(shop):
    for number, (service, method, name, rest, _) in enumerate(ENTRIES):
        payload = {"serviceName": f"{service}.googleapis.com", "methodName": method, "resourceName": name, **rest}
        entry = {
            "logName": "projects/shop/logs/cloudaudit.googleapis.com%2Factivity",
            "timestamp": "2026-01-01T00:00:00Z",
            "operation": {"id": str(number), "last": True},
            "resource": {"labels": {"project_id": "shop", "email_id": ACCOUNT, "dataset_id": "d"}},
        }
        shop.sim.log_entries.append(entry | {"insertId": str(number), "protoPayload": payload})
    read = feed_of(shop.sim).of_projects({"shop": LONG_AGO}, hosts=[each.host for each in service_records().values()])

    named = {(int(event.id), event.target.path.removeprefix("projects/shop/")) for event in events(read)}
    assert named == {(number, path) for number, row in enumerate(ENTRIES) for path in row[-1]}
    assert SECRET not in repr(read)


class Daemon:
    def __init__(self, sim, scanner):
        self.sim, self.scanner = sim, scanner
        self.follower = Follower(Poller(scanner, timedelta(seconds=15)), self.scan())

    def scan(self):
        return self.scanner.run(ScanScope.of(self.scanner.config), now=datetime.now(UTC)).report

    def poll(self):
        """Returns the resources that it read."""
        self.sim.requests.clear()
        self.follower.poll(datetime.now(UTC))
        return {re.sub(r"(:\w+|/iam)$", "", each.path) for each in self.sim.requests if each.path.startswith("//")}


@contextmanager
def following(shop, changes=LOGS):
    config = Config(states=[str(shop.state)], compute={"endpoint": shop.sim.url, **QUICK}, changes=changes)
    with closing(Scanner(config, Database(shop.ledger))) as scanner:
        yield Daemon(shop.sim, scanner)


def summary(report):
    return [(f.id, f.check, f.status, f.changes, f.changed_by) for f in report.findings], report.gaps, report.coverage


def test_polls_read_only_what_was_written_and_agree_with_a_full_scan(shop):
    with following(shop) as daemon:
        assert daemon.poll() == set()
        assert len(shop.sim.requests) == 1
        shop.drift()
        assert daemon.poll() == {BUCKET, TOPIC, POLICY.removesuffix("/iamPolicy")}
        assert writers(daemon.follower.report) == {BUCKET: ["bucket"], TOPIC: ["topic"], GRANT: ["grant"]}
        assert daemon.poll() == set()

        shop.sim.edit(TOPIC, {"messageRetentionDuration": "600s"}, logged=False)
        shop.sim.edit(BUCKET, {"storageClass": "STANDARD"})
        assert daemon.poll() == {BUCKET}
        assert writers(daemon.follower.report).keys() == {TOPIC, GRANT}

        shop.sim.delete(TOPIC)
        daemon.poll()
        assert summary(daemon.follower.report) == summary(daemon.scan()) == summary(shop.scan(changes=LOGS))


def test_a_poll_follows_a_grant_on_a_bucket_in_no_state_and_what_goes_with_a_parent(shop):
    secret = "//secretmanager.googleapis.com/projects/shop/secrets/key"
    name = f"projects/{NUMBER}/secrets/key"
    shop.sim.edit(secret, {"name": name}, logged=False)
    shop.sim.edit(f"{secret}/versions/1", {"name": f"{name}/versions/1", "state": "ENABLED"}, logged=False)
    shop.sim.edit(f"{BUCKET}-2", {"name": "logs-2", "projectNumber": NUMBER}, logged=False)
    shop.sim.edit(f"{BUCKET}-2/iamPolicy", viewers(ANN), logged=False)
    version = {"id": "projects/shop/secrets/key/versions/1", "name": "projects/shop/secrets/key/versions/1"}
    grant = {"id": f"b/logs-2/roles/viewer/{ANN}", "bucket": "b/logs-2", "role": "roles/viewer", "member": ANN}
    more = [("google_secret_manager_secret_version.key", version), ("google_storage_bucket_iam_member.ann", grant)]
    shop.declare([*objects(), *more])
    with following(shop) as daemon:
        assert not daemon.follower.report.findings
        shop.sim.delete(secret)
        shop.sim.edit(f"{BUCKET}-2/iamPolicy", viewers(BOB))
        daemon.poll()

        assert {finding.address for finding in daemon.follower.report.findings} == {address for address, _ in more}
        assert summary(daemon.follower.report) == summary(daemon.scan())


def test_a_write_to_what_a_clusters_body_holds_is_no_deletion_of_the_cluster(shop):
    pool = f"//container.googleapis.com/projects/shop/{POOL}"
    shop.sim.edit(pool, {"name": "n"}, logged=False)
    shop.sim.delete(pool)
    read = feed_of(shop.sim).of_projects({"shop": LONG_AGO}, hosts=["container.googleapis.com"])

    assert {event.target.name: event.write.operation for event in events(read)} == {
        "n": "DeleteNodePool",
        "c": "update",
    }


def test_operations_are_not_asked_and_claim_nothing(shop):
    with following(shop, {"source": "operations"}) as daemon:
        shop.drift()
        daemon.poll()
        assert (shop.sim.requests, daemon.follower.projects) == ([], frozenset())
        assert writers(daemon.scan()) == dict.fromkeys((BUCKET, TOPIC, GRANT))
        assert all(request.path.startswith("//") for request in shop.sim.requests)
