"""Changes that a test makes in the place of a user, and the audit entries that each service writes of them."""

import json
import re
from datetime import UTC

from driftd.sim.bodies import merge_patch
from driftd.sim.messages import Body
from driftd.sim.rest.refusals import api_of
from driftd.sim.store import Store

_POLICY = "/iamPolicy"
# These are the names of methods that write, by API or by API and collection, and the entry's type of resource.
_SHAPES = {
    "artifactregistry": ("google.devtools.artifactregistry.v1.ArtifactRegistry.{Verb}{Noun}", "audited_resource"),
    "bigquery": ("google.cloud.bigquery.v2.{Noun}Service.{Verb}{Noun}", "bigquery_dataset"),
    "certificatemanager": ("google.cloud.certificatemanager.v1.CertificateManager.{Verb}{Noun}", "audited_resource"),
    "cloudkms": ("{Verb}{Noun}", "cloudkms_{noun}"),
    "cloudresourcemanager": ("{Verb}{Noun}", "{noun}"),
    "container": ("google.container.v1.ClusterManager.{Verb}{Noun}", "gke_{noun}"),
    "dns managedZones": ("dns.managedZones.{verb}", "dns_managed_zone"),
    "dns policies": ("dns.policies.{verb}", "dns_policy"),
    "dns rrsets": ("dns.changes.create", "dns_managed_zone"),
    "iam keys": ("google.iam.admin.v1.{Verb}ServiceAccountKey", "service_account"),
    "iam providers": ("google.iam.v1.WorkloadIdentityPools.{Verb}WorkloadIdentityPoolProvider", "audited_resource"),
    "iam roles": ("google.iam.admin.v1.{Verb}Role", "iam_role"),
    "iam serviceAccounts": ("google.iam.admin.v1.{Verb}ServiceAccount", "service_account"),
    "iam workloadIdentityPools": ("google.iam.v1.WorkloadIdentityPools.{Verb}{Noun}", "audited_resource"),
    "logging": ("google.logging.v2.ConfigServiceV2.{Verb}{Noun}", "logging_{noun}"),
    "logging metrics": ("google.logging.v2.MetricsServiceV2.{Verb}LogMetric", "metric"),
    "monitoring": ("google.monitoring.v3.{Noun}Service.{Verb}{Noun}", "audited_resource"),
    "pubsub schemas": ("google.pubsub.v1.SchemaService.{Verb}Schema", "audited_resource"),
    "pubsub subscriptions": ("google.pubsub.v1.Subscriber.{Verb}Subscription", "pubsub_subscription"),
    "pubsub topics": ("google.pubsub.v1.Publisher.{Verb}Topic", "pubsub_topic"),
    "redis": ("google.cloud.redis.v1.CloudRedis.{Verb}{Noun}", "audited_resource"),
    "run jobs": ("google.cloud.run.v2.Jobs.{Verb}Job", "cloud_run_job"),
    "run services": ("google.cloud.run.v2.Services.{Verb}Service", "cloud_run_revision"),
    "secretmanager": ("google.cloud.secretmanager.v1.SecretManagerService.{Verb}{Noun}", "audited_resource"),
    "servicenetworking": ("google.cloud.servicenetworking.v1.ServicePeeringManager.{Verb}{Noun}", "audited_resource"),
    "serviceusage": ("google.api.serviceusage.v1.ServiceUsage.{Verb}Service", "audited_resource"),
    "sqladmin": ("cloudsql.{collection}.{verb}", "cloudsql_database"),
    "storage": ("storage.buckets.{verb}", "gcs_bucket"),
}
_POLICY_METHODS = {
    "cloudkms": "SetIamPolicy",
    "cloudresourcemanager": "SetIamPolicy",
    "iam": "google.iam.admin.v1.SetIAMPolicy",
    "storage": "storage.setIamPermissions",
}
# Only these say which grants a write to a policy changed.
_WITH_DELTAS = ("cloudresourcemanager", "iam", "storage")


def edit(store: Store, path: str, patch: Body) -> None:
    store.world[path] = merge_patch(store.world.get(path), patch)
    _mirror_pools(store, path)


def delete(store: Store, path: str) -> None:
    del store.world[path]
    for below in [each for each in store.world if each.startswith(f"{path}/")]:
        del store.world[below]
    _mirror_pools(store, path)


def _mirror_pools(store: Store, path: str) -> None:
    """A node pool is both at its own path and in its cluster's body."""
    above, _, name = path.partition("/nodePools/")
    if name and (cluster := store.world.get(above)) is not None:
        pools = {pool["name"]: pool for pool in cluster.get("nodePools", ())} | {name: store.world.get(path)}
        cluster["nodePools"] = [merge_patch(None, pool) for pool in pools.values() if pool is not None]


def log(store: Store, path: str, verb: str, caller: str, agent: str, before: Body) -> None:
    """Log a write while the world holds the resource. The verb is as in `create`, `update`, `delete` or `disable`."""
    resource, api = path.removesuffix(_POLICY), api_of(path)
    body, steps = store.world.get(resource, {}), resource.split("/")[3:]
    collection = next((each for each in ("rrsets", "metrics") if each in steps[2::2]), steps[-2])
    noun = re.sub(r"s$", "", re.sub(r"ies$", "y", collection))
    words = {"verb": verb, "Verb": verb.title(), "collection": collection, "noun": noun.lower()}
    words["Noun"] = noun[0].upper() + noun[1:]
    method, resource_type = (each.format_map(words) for each in _SHAPES.get(f"{api} {collection}") or _SHAPES[api])
    payload: Body = {}
    if path != resource:
        usual = method.rpartition(".")[0] if api in ("artifactregistry", "run", "secretmanager") else None
        method = _POLICY_METHODS.get(api, f"{usual or 'google.iam.v1.IAMPolicy'}.SetIamPolicy")
        if api in _WITH_DELTAS:
            deltas = _deltas(before, {} if verb == "delete" else store.world[path])
            payload["serviceData"] = {"policyDelta": {"bindingDeltas": deltas}}
    elif verb == "create" and (collection in ("keys", "serviceAccounts") or api == "monitoring"):
        # These name only what they were created in.
        parent = _resource_name(store, api, steps[:-2])
        payload = {"resourceName": parent, "response": {"name": "/".join(steps)}}
    elif api == "run" and "gcloud" in agent:
        method = method.replace(".v2.", ".v1.").replace(".Update", ".Replace")
        payload["resourceName"] = "/".join(["namespaces", steps[1], *steps[4:]])
    elif collection == "rrsets":
        record = merge_patch({"name": steps[5], "type": steps[6]}, body)
        change = {"deletions" if verb == "delete" else "additions": [record]}
        payload["request"] = {"project": steps[1], "managedZone": steps[3], "change": change}

    owner = _owner(store, steps, body)
    labels = {"project_id": owner.partition("/")[2]} if owner.startswith("projects/") else {}
    if resource_type == "service_account":
        labels["email_id"] = steps[3]
    elif api == "run":
        labels["location"] = steps[3]
    elif api == "bigquery":
        labels["dataset_id"] = steps[3]
    log_id = "data_access" if api == "sqladmin" and collection != "instances" else "activity"
    timestamp = store.clock().astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    entry = {
        "protoPayload": {
            "@type": "type.googleapis.com/google.cloud.audit.AuditLog",
            "authenticationInfo": {"principalEmail": caller},
            "requestMetadata": {"callerSuppliedUserAgent": f"{agent},gzip(gfe)"} if agent else {},
            "serviceName": f"{'cloudsql' if api == 'sqladmin' else api}.googleapis.com",
            "methodName": method,
            "resourceName": _resource_name(store, api, steps),
            **payload,
        },
        "insertId": f"{next(store.insert_ids):012x}",
        "resource": {"type": resource_type, "labels": labels},
        "timestamp": timestamp,
        "severity": "NOTICE",
        "logName": f"{owner}/logs/cloudaudit.googleapis.com%2F{log_id}",
        "receiveTimestamp": timestamp,
    }
    store.log_entries.append(entry)


def _deltas(before: Body, after: Body) -> list[Body]:
    old, new = (
        {
            json.dumps({key: value for key, value in binding.items() if key != "members"} | {"member": member})
            for binding in policy.get("bindings", ())
            for member in binding["members"]
        }
        for policy in (before, after)
    )
    changed = (("REMOVE", old - new), ("ADD", new - old))
    return [{"action": action, **json.loads(grant)} for action, grants in changed for grant in sorted(grants)]


def _owner(store: Store, steps: list[str], body: Body) -> str:
    """Return the project, folder or organisation whose log gets the entry."""
    match steps:
        case ["b", *_]:
            return f"projects/{store.project_id(str(body['projectNumber']))}"
        case ["services", _, "connections", key]:
            return f"projects/{store.project_id(key.partition('-')[0])}"
    return "/".join(steps[:2])


def _resource_name(store: Store, api: str, steps: list[str]) -> str:
    match api, steps:
        case "storage", ["b", *rest]:
            steps = ["projects/_/buckets", *rest]
        case "dns", [_, _, collection, name, *_]:
            steps = [collection, name]
        case "sqladmin", _:
            steps = steps[:4]
        case "container", [_, project, "locations", place, *rest] if place.count("-") == 2:
            steps = ["projects", project, "zones", place, *rest]
        case "iam", [_, _, "serviceAccounts", email, *rest]:
            account = store.world.get("/".join(["//iam.googleapis.com", *steps[:4]]), {})
            steps = ["projects/-/serviceAccounts", account.get("uniqueId", email), *rest]
        case "secretmanager" | "serviceusage", [_, project, *rest]:
            steps = ["projects", store.number_of(project), *rest]
    return "/".join(steps)
