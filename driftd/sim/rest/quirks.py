"""What single APIs do beyond the general mechanism. A method is named with its API, as in `iam.roles.list`."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass

from driftd.sim.bodies import without_condition
from driftd.sim.messages import Body, Request
from driftd.sim.rest.methods import Method
from driftd.sim.rest.refusals import api_of, invalid
from driftd.sim.store import Store

SECRET = "simulated-secret"
_SECRET_PATH = re.compile(r"//.*(?::access|/authString|/publicKey|/tokenAuthUsers/.*|:\w*[dD]ecrypt)")
_PERMISSIONS = "/iam/testPermissions"
"""A world may list the caller's permissions on a bucket under this key below it. Otherwise the caller has all."""
_SERVICE_STATES = ("state:ENABLED", "state:DISABLED")


@dataclass(frozen=True)
class Read:
    """A read is a request for a known method. Its path is spelled as the world's keys are."""

    store: Store
    method: Method
    path: str
    query: dict[str, str]

    @property
    def name(self) -> str:
        return f"{api_of(self.path)}.{self.method.name}"

    def flag(self, parameter: str) -> bool:
        return self.query.get(parameter, "").lower() == "true"


def asks_for_secret(request: Request) -> bool:
    """Say whether a request is for a secret's payload, a key or an auth string."""
    wants_key = request.query.get("publicKeyType", "TYPE_NONE") != "TYPE_NONE"
    return wants_key or bool(_SECRET_PATH.fullmatch(request.path))


def canonical(store: Store, path: str) -> str:
    """Resolve a project's number, an account's unique ID, an account in `projects/-`, and the latest version."""
    if found := re.match(r"(//[^/]+/projects/)(\d+)(?=[/:]|$)", path):
        path = found[1] + store.project_id(found[2]) + path[found.end() :]
    if found := re.fullmatch(r"(//iam[^/]+/projects/([^/]+)/serviceAccounts)/([^/:]+)(.*)", path):
        collection, project, name, rest = found.groups()
        if project == "-" or name.isdigit():
            for key in store.below(collection):
                if name in (key.rpartition("/")[2], store.world[key].get("uniqueId")):
                    return key + rest
    if found := re.fullmatch(r"(//secretmanager.*/versions)/latest(.*)", path):
        numbers = [int(key.rpartition("/")[2]) for key in store.below(found[1])]
        return f"{found[1]}/{max(numbers, default='latest')}{found[2]}"
    return path


def implied(read: Read) -> Body | None:
    """Return the answer to a `get` that has one though the world holds no body for it."""
    name = read.path.split("/", 3)[3]
    match read.name:
        case "serviceusage.services.get":
            _, project, _, service = name.split("/")
            parent = f"projects/{read.store.number_of(project)}"
            config = {"name": service}
            return {"name": f"{parent}/services/{service}", "config": config, "state": "DISABLED", "parent": parent}
        case "storage.buckets.testIamPermissions" if read.path.removesuffix(_PERMISSIONS) in read.store.world:
            return {"kind": "storage#testIamPermissionsResponse", "permissions": [read.query["permissions"]]}
        case "cloudbilling.projects.getBillingInfo":
            return {"name": name, "projectId": name.split("/")[1], "billingAccountName": "", "billingEnabled": False}
        case "iam.workloadIdentityPools.listAttestationRules" if read.path.rpartition(":")[0] in read.store.world:
            return {}
        case "secretmanager.versions.access" if version := read.store.world.get(read.path.rpartition(":")[0]):
            return {"name": version.get("name"), "payload": {"data": base64.b64encode(SECRET.encode()).decode()}}
        case "redis.instances.getAuthString" if read.path.rpartition("/")[0] in read.store.world:
            return {"authString": SECRET}
    return None


def shown(read: Read, body: Body) -> Body:
    """Leave out of a body what the query does not ask for."""
    view, hidden = read.query.get("view"), ""
    match read.name:
        case "iam.roles.list" if view != "FULL":
            hidden = "includedPermissions"
        case "pubsub.schemas.list" | "pubsub.schemas.get" if view == "BASIC" or (read.method.items and view != "FULL"):
            hidden = "definition"
        case "storage.buckets.list" | "storage.buckets.get":
            body = _with_visible_filter(read, body) if "ipFilter" in body else body
            hidden = "" if read.query.get("projection") == "full" else "acl defaultObjectAcl owner"
        case "iam.keys.list" | "iam.keys.get":
            hidden = "privateKeyData" if "publicKeyType" in read.query else "privateKeyData publicKeyData"
        case "sqladmin.users.list" | "sqladmin.users.get":
            hidden = "password"
        case "bigquery.tables.list" if "view" in body:
            return body | {"view": {key: each for key, each in body["view"].items() if key == "useLegacySql"}}
        case "bigquery.datasets.get" if "access" in body and read.query.get("accessPolicyVersion") != "3":
            return body | {"access": [without_condition(entry) for entry in body["access"]]}
    return {key: each for key, each in body.items() if key not in hidden.split()} if hidden else body


def _with_visible_filter(read: Read, bucket: Body) -> Body:
    """Leave out an IP filter that the caller may not read. A list never has a filter's sources."""
    granted = read.store.world.get(f"//storage.googleapis.com/b/{bucket.get('name')}{_PERMISSIONS}")
    if granted is not None and "storage.buckets.getIpFilter" not in granted.get("permissions", ()):
        return {key: each for key, each in bucket.items() if key != "ipFilter"}
    hidden = ("publicNetworkSource", "vpcNetworkSources") if read.method.items else ()
    return bucket | {"ipFilter": {key: each for key, each in bucket["ipFilter"].items() if key not in hidden}}


def selection(read: Read) -> Callable[[Body], bool]:
    """Return the test that a list's query puts to each item, or refuse the query."""
    query, store = read.query, read.store
    wanted = query.get("filter")
    if wanted and not (read.name == "serviceusage.services.list" and wanted in _SERVICE_STATES):
        raise invalid(read.path, f"The simulator does not support the filter {wanted!r}.")
    match read.name:
        case "serviceusage.services.list":
            if int(query.get("pageSize", 0)) > read.method.largest_size:
                raise invalid(read.path, f"The page size cannot exceed {read.method.largest_size}.")
            return lambda body: wanted in (None, "", f"state:{body.get('state')}")
        case "storage.buckets.list":
            number, prefix = store.number_of(query["project"]), query.get("prefix", "")
            return lambda body: str(body.get("projectNumber")) == number and body.get("name", "").startswith(prefix)
        case "servicenetworking.connections.list":
            if not re.fullmatch(r"projects/\d+/global/networks/[^/]+", query.get("network", "")):
                raise invalid(read.path, "The network must be projects/PROJECT_NUMBER/global/networks/NAME.")
            return lambda body: body.get("network") == query["network"]
        case "sqladmin.users.list" | "sqladmin.databases.list":
            if store.world[read.path.rpartition("/")[0]].get("settings", {}).get("activationPolicy") == "NEVER":
                raise invalid(read.path, "Invalid request: Invalid request since instance is not running.")
        case "dns.resourceRecordSets.list" | "dns.managedZones.list":
            return lambda body: all(body.get(key) == query[key] for key in ("name", "type", "dnsName") if key in query)
        case "iam.keys.list" if "keyTypes" in query:
            return lambda body: body.get("keyType", "USER_MANAGED") == query["keyTypes"]
        case "bigquery.datasets.list" if not read.flag("all"):
            return lambda body: not body.get("datasetReference", {}).get("datasetId", "").startswith("_")
    if "showDeleted" in read.method.parameters and not read.flag("showDeleted"):
        return lambda body: not (body.get("deleted") or body.get("state") == "DELETED" or body.get("deleteTime"))
    return lambda _: True
