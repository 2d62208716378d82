"""The simulator's services beside Compute, over plain HTTP."""

import pytest
import requests

from driftd.catalog.records import filled, kind_records, service_records
from driftd.sim import Fault, Simulator
from tests.services.worlds import NUMBER, project, with_parents

TOPICS = "//pubsub.googleapis.com/projects/p/topics"
ACCOUNT = "//iam.googleapis.com/projects/p/serviceAccounts/a@p.iam.gserviceaccount.com"
BUCKET = "//storage.googleapis.com/b/assets"
CLUSTER = "//container.googleapis.com/projects/p/locations/us-east1-b/clusters/c"
SQL = "//sqladmin.googleapis.com/projects/p/instances/db"
VERSION = "//secretmanager.googleapis.com/projects/p/secrets/s/versions/1"
ZONE = "//dns.googleapis.com/projects/p/managedZones/z"
CONDITIONAL = {"role": "roles/viewer", "members": ["user:a@example.com"], "condition": {"expression": "true"}}
WORLD = {
    **{f"{TOPICS}/t{number}": {"name": f"projects/p/topics/t{number}"} for number in range(3)},
    ACCOUNT: {"name": "a", "uniqueId": "11"},
    BUCKET: {"name": "assets", "projectNumber": NUMBER, "acl": []},
    "//storage.googleapis.com/b/other": {"name": "other", "projectNumber": "1"},
    CLUSTER: {"name": "c", "nodePools": [{"name": "n"}]},
    f"{CLUSTER}/nodePools/n": {"name": "n"},
    SQL: {"name": "db", "region": "us-east1", "settings": {"activationPolicy": "NEVER"}},
    VERSION: {"name": "1"},
    f"{ZONE}/rrsets/www./A": {"name": "www.", "type": "A"},
    "//iam.googleapis.com/projects/p/roles/old": {"name": "old", "deleted": True},
    "//iam.googleapis.com/projects/p/roles/r": {"name": "r", "includedPermissions": ["a.b.c"]},
    "//bigquery.googleapis.com/projects/p/datasets/d": {"id": "p:d", "description": "Sales"},
    "//logging.googleapis.com/projects/p/metrics/web/errors": {"name": "web/errors"},
    "//serviceusage.googleapis.com/projects/p/services/on": {"state": "ENABLED"},
    "//serviceusage.googleapis.com/projects/p/services/off": {"state": "DISABLED"},
}
VERSIONS = {"bigquery": "bigquery/v2", "dns": "dns/v1", "logging": "v2", "run": "v2", "sqladmin": "sql/v1beta4"}
VERSIONS["storage"] = "storage/v1"


@pytest.fixture
def cloud():
    with Simulator(with_parents(WORLD, "p")) as simulator:
        yield simulator


def call(sim, key, method="GET", **options):
    host, path = key[2:].split("/", 1)
    version = VERSIONS.get(host.partition(".")[0], "v1")
    return requests.request(method, f"{sim.url}/{host}/{version}/{path}", timeout=10, **options)


def key_of(short):
    return "//" + short.replace(" ", ".googleapis.com/")


def test_every_call_in_the_catalogs_records_is_one_that_the_api_has():
    values = dict.fromkeys(("project", "project_number"), NUMBER)
    with Simulator(project("p")) as sim, requests.Session() as session:
        for service, record in service_records().items():
            for name, kind in kind_records(service).items():
                given = {key.strip("{+}"): "x" for key in kind.path.replace("}-{", "}/{").split("/")} | values
                for each in filter(None, (kind.get, kind.listing, kind.grants and kind.grants.read)):
                    anywhere = {"location": "-"} if getattr(each, "any_location", False) else {}
                    url = (each.root or record.root).replace("https:/", sim.url) + filled(each.path, given | anywhere)
                    query = {key: filled(value, given) for key, value in each.query.items()}
                    reply = session.request(each.verb, url, params=query, json=each.body, timeout=10)
                    assert reply.status_code in (200, 403, 404), (name, reply.text)


def test_reads_give_what_each_api_gives(cloud):
    replies = {
        f"pubsub projects/{NUMBER}/topics/t0": {"name": "projects/p/topics/t0"},
        "pubsub projects/p/subscriptions": {},
        "iam projects/p/serviceAccounts": {"accounts": [WORLD[ACCOUNT]]},
        "iam projects/-/serviceAccounts/11": WORLD[ACCOUNT],
        "iam projects/p/roles": {"roles": [{"name": "r"}]},
        "iam projects/p/roles?showDeleted=true&view=FULL": {
            "roles": [{"name": "old", "deleted": True}, {"name": "r", "includedPermissions": ["a.b.c"]}]
        },
        "storage b?project=p": {"kind": "storage#buckets", "items": [{"name": "assets", "projectNumber": NUMBER}]},
        "container projects/p/locations/-/clusters": {"clusters": [WORLD[CLUSTER]]},
        "bigquery projects/p/datasets": {"kind": "bigquery#datasetList", "datasets": [{"id": "p:d"}]},
        "logging projects/p/metrics": {"metrics": [{"name": "web/errors"}]},
        "logging projects/p/metrics/web%2Ferrors": {"name": "web/errors"},
        "serviceusage projects/p/services?filter=state:ENABLED": {"services": [{"state": "ENABLED"}]},
        "dns projects/p/managedZones/z/rrsets/www./A": {"name": "www.", "type": "A"},
        "secretmanager projects/p/secrets/s/versions/latest": {"name": "1"},
        "pubsub projects/p/topics/t0:getIamPolicy": {"etag": "ACAB"},
    }

    assert {short: call(cloud, key_of(short)).json() for short in replies} == replies
    assert cloud.secret_reads == []


def test_what_an_api_refuses_is_refused(cloud):
    statuses = {
        "pubsub projects/p/topics/gone": 404,
        "pubsub projects/p/topics/gone:getIamPolicy": 404,
        "pubsub projects/p/topics?maxResults=1": 400,
        "pubsub projects/p/topics?pageToken=x": 400,
        "pubsub projects/p/schemas?view=ALL": 400,
        "cloudresourcemanager projects/gone": 403,
        "cloudresourcemanager projects/p:getIamPolicy": 400,
        "iam projects/-/serviceAccounts/12": 403,
        "storage b": 400,
        "run projects/p/locations/-/services": 400,
        "dns projects/p/managedZones/gone/rrsets": 404,
        "serviceusage projects/p/services?pageSize=201": 400,
        "servicenetworking services/s/connections?network=projects/p/global/networks/n": 400,
        "sqladmin projects/p/instances/db/users": 400,
    }

    assert {short: call(cloud, key_of(short)).status_code for short in statuses} == statuses
    assert call(cloud, f"{TOPICS}/t0", "DELETE").status_code == 400
    assert [request.path for request in cloud.requests if request.is_write] == [f"{TOPICS}/t0"]


@pytest.mark.parametrize(("faults", "sizes"), [([], [2, 1]), ([Fault("empty-page")], [0, 2, 0, 1])])
def test_a_list_comes_in_pages(cloud, faults, sizes):
    cloud.faults += faults
    pages = [call(cloud, TOPICS, params={"pageSize": 2}).json()]
    while token := pages[-1].get("nextPageToken"):
        pages.append(call(cloud, TOPICS, params={"pageSize": 2, "pageToken": token}).json())

    assert [len(page.get("topics", ())) for page in pages] == sizes


def test_a_page_has_the_apis_default_and_largest_size(cloud):
    cloud.world |= {f"{ACCOUNT}{number}": {} for number in range(150)}
    pages = (call(cloud, ACCOUNT.rpartition("/")[0], params={"pageSize": size}).json() for size in (0, 500))

    assert [len(page["accounts"]) for page in pages] == [20, 100]


@pytest.mark.parametrize(
    ("method", "key", "version_3"),
    [
        ("GET", f"{TOPICS}/t0:getIamPolicy", {"params": {"options.requestedPolicyVersion": 3}}),
        ("GET", f"{BUCKET}/iam", {"params": {"optionsRequestedPolicyVersion": 3}}),
        ("POST", f"{ZONE}:getIamPolicy", {"json": {"options": {"requestedPolicyVersion": 3}}}),
    ],
)
def test_only_version_3_of_a_policy_has_conditions(cloud, method, key, version_3):
    cloud.world |= {f"{each}/iamPolicy": {"bindings": [CONDITIONAL]} for each in (f"{TOPICS}/t0", BUCKET, ZONE)}

    [hidden] = call(cloud, key, method).json()["bindings"]

    assert hidden["role"].startswith("roles/viewer_withcond_")
    assert "condition" not in hidden
    assert call(cloud, key, method, **version_3).json()["bindings"] == [CONDITIONAL]


def test_a_partial_list_says_so_in_its_apis_way(cloud):
    cloud.faults += [Fault("unreachable", "//container*", scope="us-east1-b"), Fault("unreachable", scope="us-east1")]

    sql = call(cloud, SQL.rpartition("/")[0]).json()

    assert call(cloud, key_of("container projects/p/locations/-/clusters")).json() == {"missingZones": ["us-east1-b"]}
    assert call(cloud, key_of("redis projects/p/locations/-/instances")).json() == {"unreachable": ["us-east1"]}
    assert ([each["code"] for each in sql["warnings"]], "items" in sql) == (["REGION_UNREACHABLE"], False)
    assert len(call(cloud, TOPICS).json()["topics"]) == 3


@pytest.mark.parametrize(
    ("fault", "code", "reason"),
    [
        ("permission-denied", 403, "IAM_PERMISSION_DENIED"),
        ("api-disabled", 403, "SERVICE_DISABLED"),
        ("rate-limit", 429, "RATE_LIMIT_EXCEEDED"),
    ],
)
def test_one_service_refuses_while_the_others_answer(cloud, fault, code, reason):
    cloud.faults.append(Fault(fault, "//pubsub.*"))

    error = call(cloud, TOPICS).json()["error"]

    assert (error["code"], error["details"][0]["reason"], "errors" in error) == (code, reason, False)
    assert call(cloud, BUCKET).ok


def test_a_disabled_api_names_the_project_that_must_enable_it(cloud):
    cloud.faults.append(Fault("api-disabled"))

    errors = (call(cloud, key).json()["error"] for key in (TOPICS, ACCOUNT))

    assert [each["details"][0]["metadata"]["consumer"] == f"projects/{NUMBER}" for each in errors] == [True, False]


def test_calls_for_secrets_are_listed(cloud):
    keys = [f"{VERSION}:access", key_of("redis projects/p/locations/l/instances/i/authString"), f"{ACCOUNT}/keys/k"]

    for key in (*keys[:2], f"{keys[2]}?publicKeyType=TYPE_X509_PEM_FILE", keys[2]):
        call(cloud, key)

    assert [request.path for request in cloud.secret_reads] == keys


def test_a_change_is_logged_as_its_service_does(cloud):
    cloud.edit(f"{BUCKET}/iamPolicy", {"bindings": [CONDITIONAL]}, caller="eve@example.com")
    cloud.edit(ACCOUNT, {"disabled": True}, verb="disable")
    cloud.edit(f"{ZONE}/rrsets/mail./MX", {"name": "mail."})
    cloud.edit(f"{TOPICS}/t0", {"labels": {"a": "b"}}, logged=False)
    cloud.edit(f"{CLUSTER}/nodePools/n", {"version": "2"})
    cloud.delete(SQL)

    reply = requests.post(f"{cloud.url}/v2/entries:list", json={"resourceNames": ["projects/p"]}, timeout=10)

    payloads = [entry["protoPayload"] for entry in reply.json()["entries"]]
    assert [(each["methodName"], each["resourceName"]) for each in payloads] == [
        ("storage.setIamPermissions", "projects/_/buckets/assets"),
        ("google.iam.admin.v1.DisableServiceAccount", "projects/-/serviceAccounts/11"),
        ("dns.changes.create", "managedZones/z"),
        ("google.container.v1.ClusterManager.UpdateNodePool", "projects/p/zones/us-east1-b/clusters/c/nodePools/n"),
        ("cloudsql.instances.delete", "projects/p/instances/db"),
    ]
    assert payloads[0]["authenticationInfo"] == {"principalEmail": "eve@example.com"}
    assert call(cloud, CLUSTER).json()["nodePools"] == [{"name": "n", "version": "2"}]
    assert call(cloud, SQL).status_code == 404
