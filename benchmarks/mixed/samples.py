"""One resource of each type beside Compute, as its API returns it, and how many of them a project has.

In a sample, `111111` stands for the resource's own number, and `000000` for that of its parent, or its own if it has
none. With Compute's 210, the shares add up to 1,000: 350 grants and roles, 110 buckets, 60 accounts and 270 others.
"""

from dataclasses import dataclass
from typing import Any

PROJECT, NUMBER = "bench-000", "700000000001"
ROLE, MEMBER = "roles/browser", f"serviceAccount:job-111111@{PROJECT}.iam.gserviceaccount.com"
PROJECT_KEY = f"//cloudresourcemanager.googleapis.com/projects/{PROJECT}"

_P = f"projects/{PROJECT}"
_L = f"{_P}/locations/us-central1"
_LABELS = {"labels": {"env": "prod", "team": "payments", "cost-centre": "cc-1122334455", "service": "ledger-api"}}
_CREATED = {"createTime": "2026-03-04T05:06:07.123456Z"}
_METRIC = f"//logging.googleapis.com/{_P}/metrics/errors-000000"
_EMAIL = f"app-000000@{PROJECT}.iam.gserviceaccount.com"


@dataclass(frozen=True)
class Sample:
    share: int
    key: str
    """The world has the resource under this key. A grant has the key of the resource that it is on."""
    import_id: str
    body: dict[str, Any] | None
    """A grant has no body."""
    parents: int = 0
    """The copies are spread over this many parents."""
    drift: dict[str, Any] | None = None
    """This is merged into every hundredth body. Every hundredth member is revoked."""


def _named(share: int, api: str, path: str, body: dict[str, Any], **more: Any) -> Sample:
    """Describe a resource whose path is its name and the ID to import, unless the body has a name."""
    return Sample(share, f"//{api}.googleapis.com/{path}", path, {"name": path} | body, **more)


def _member(share: int, parent: Sample) -> Sample:
    return Sample(share, parent.key, f"{parent.key.split('/', 3)[3]} {ROLE} {MEMBER}", None, parent.share)


_BUCKET = Sample(110, "//storage.googleapis.com/b/assets-000000", f"{PROJECT}/assets-000000", _LABELS | {
    "kind": "storage#bucket", "name": "assets-000000", "id": "assets-000000", "projectNumber": NUMBER,
    "selfLink": "https://www.googleapis.com/storage/v1/b/assets-000000", "metageneration": "3", "etag": "CAM=",
    "location": "US-EAST1", "locationType": "region", "storageClass": "NEARLINE", "versioning": {"enabled": True},
    "timeCreated": "2026-03-04T05:06:07.123Z", "updated": "2026-04-05T06:07:08.123Z",
    "lifecycle": {"rule": [{"action": {"type": "Delete"}, "condition": {"age": 365}}]},
    "softDeletePolicy": {"retentionDurationSeconds": "604800", "effectiveTime": "2026-03-04T05:06:07.123Z"},
    "iamConfiguration": {"uniformBucketLevelAccess": {"enabled": True}, "publicAccessPrevention": "enforced"},
}, drift={"versioning": {"enabled": False}})  # fmt: skip
_ACCOUNT = _named(60, "iam", f"{_P}/serviceAccounts/{_EMAIL}", {
    "email": _EMAIL, "projectId": PROJECT, "uniqueId": "104729384756291000000", "etag": "MDEwMjE5MjA=",
    "displayName": "ledger-api", "description": "Runs ledger-api for payments.",
}, drift={"disabled": True})  # fmt: skip
_SECRET = _named(20, "secretmanager", f"{_P}/secrets/token-000000", _LABELS | _CREATED | {
    "name": f"projects/{NUMBER}/secrets/token-000000", "replication": {"automatic": {}},
})  # fmt: skip
_TOPIC = _named(30, "pubsub", f"{_P}/topics/events-000000", _LABELS | {"messageRetentionDuration": "86400s"})
_REPOSITORY = _named(10, "artifactregistry", f"{_L}/repositories/images-000000", _LABELS | _CREATED | {
    "format": "DOCKER", "mode": "STANDARD_REPOSITORY", "description": "Images of ledger-api.",
})  # fmt: skip
_SERVICE = _named(15, "run", f"{_L}/services/api-000000", _LABELS | _CREATED | {
    "generation": "4", "ingress": "INGRESS_TRAFFIC_INTERNAL_ONLY", "launchStage": "GA",
    "traffic": [{"type": "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST", "percent": 100}],
    "template": {
        "serviceAccount": _EMAIL, "timeout": "300s", "maxInstanceRequestConcurrency": 80,
        "scaling": {"maxInstanceCount": 365},
        "containers": [{
            "image": f"us-docker.pkg.dev/{PROJECT}/images/ledger-api:1.000000",
            "env": [{"name": "TEAM", "value": "payments"}, {"name": "ENV", "value": "prod"}],
            "ports": [{"name": "http1", "containerPort": 8080}],
            "resources": {"limits": {"cpu": "1", "memory": "512Mi"}, "cpuIdle": True},
        }],
    },
})  # fmt: skip

SAMPLES = {
    "google_project_iam_member": Sample(170, PROJECT_KEY, f"{PROJECT} {ROLE} {MEMBER}", None, 1),
    "google_storage_bucket_iam_member": _member(80, _BUCKET),
    "google_service_account_iam_member": _member(35, _ACCOUNT),
    "google_secret_manager_secret_iam_member": _member(20, _SECRET),
    "google_pubsub_topic_iam_member": _member(10, _TOPIC),
    "google_artifact_registry_repository_iam_member": _member(10, _REPOSITORY),
    "google_cloud_run_v2_service_iam_member": _member(10, _SERVICE),
    "google_project_iam_custom_role": _named(15, "iam", f"{_P}/roles/deploy_000000", {
        "title": "Deploys ledger-api", "stage": "GA", "etag": "BwYAAAAAAAE=",
        "includedPermissions": [f"run.services.{verb}" for verb in ("create", "get", "list", "update")],
    }),
    "google_storage_bucket": _BUCKET,
    "google_service_account": _ACCOUNT,
    "google_project_service": Sample(
        40, f"//serviceusage.googleapis.com/{_P}/services/api-000000.googleapis.com",
        f"{PROJECT}/api-000000.googleapis.com",
        {"name": f"projects/{NUMBER}/services/api-000000.googleapis.com", "parent": f"projects/{NUMBER}",
         "state": "ENABLED", "config": {"name": "api-000000.googleapis.com"}},
    ),
    "google_secret_manager_secret": _SECRET,
    "google_secret_manager_secret_version": _named(
        10, "secretmanager", f"{_P}/secrets/token-000000/versions/1",
        _CREATED | {"name": f"projects/{NUMBER}/secrets/token-000000/versions/1", "state": "ENABLED"},
        parents=_SECRET.share,
    ),
    "google_pubsub_topic": _TOPIC,
    "google_pubsub_subscription": _named(30, "pubsub", f"{_P}/subscriptions/worker-111111", _LABELS | {
        "topic": f"{_P}/topics/events-000000", "ackDeadlineSeconds": 365, "messageRetentionDuration": "604800s",
        "expirationPolicy": {"ttl": "2678400s"}, "pushConfig": {}, "state": "ACTIVE",
    }, parents=_TOPIC.share, drift={"ackDeadlineSeconds": 11}),
    "google_artifact_registry_repository": _REPOSITORY,
    "google_cloud_run_v2_service": _SERVICE,
    "google_dns_managed_zone": _named(5, "dns", f"{_P}/managedZones/zone-000000", _LABELS | {
        "name": "zone-000000", "id": "4729000000", "dnsName": "z000000.example.com.", "visibility": "public",
        "description": "Names of payments.", "nameServers": [f"ns-cloud-a{n}.googledomains.com." for n in range(1, 5)],
    }),
    "google_dns_record_set": _named(
        55, "dns", f"{_P}/managedZones/zone-000000/rrsets/h111111.z000000.example.com./CNAME",
        {"name": "h111111.z000000.example.com.", "type": "CNAME", "ttl": 365, "rrdatas": ["lb-111111.example.com."]},
        parents=5, drift={"ttl": 11},
    ),
    "google_sql_database_instance": _named(3, "sqladmin", f"{_P}/instances/db-000000", {
        "name": "db-000000", "project": PROJECT, "region": "us-central1", "databaseVersion": "POSTGRES_16",
        "state": "RUNNABLE", "instanceType": "CLOUD_SQL_INSTANCE",
        "settings": {
            "tier": "db-custom-2-7680", "edition": "ENTERPRISE", "activationPolicy": "ALWAYS", "settingsVersion": "7",
            "availabilityType": "REGIONAL", "dataDiskType": "PD_SSD", "dataDiskSizeGb": "365", "pricingPlan": "PER_USE",
            "storageAutoResize": True, "userLabels": _LABELS["labels"],
            "ipConfiguration": {"ipv4Enabled": True, "sslMode": "ENCRYPTED_ONLY"},
            "backupConfiguration": {"enabled": True, "startTime": "03:00"},
            # Without these counts, the provider refuses the configuration that Terraform generates.
            "readPoolAutoScaleConfig": {"enabled": False, "minNodeCount": 1, "maxNodeCount": 2},
        },
    }),
    "google_sql_database": _named(9, "sqladmin", f"{_P}/instances/db-000000/databases/app_111111", {
        "name": "app_111111", "instance": "db-000000", "project": PROJECT, "charset": "UTF8", "collation": "en_US.UTF8",
        "selfLink": f"https://sqladmin.googleapis.com/sql/v1beta4/{_P}/instances/db-000000/databases/app_111111",
    }, parents=3),
    "google_kms_key_ring": _named(1, "cloudkms", f"{_L}/keyRings/ring-000000", _CREATED),
    "google_kms_crypto_key": _named(2, "cloudkms", f"{_L}/keyRings/ring-000000/cryptoKeys/key-111111", _LABELS | {
        "purpose": "ENCRYPT_DECRYPT", "rotationPeriod": "7776000s", "destroyScheduledDuration": "2592000s",
        "versionTemplate": {"algorithm": "GOOGLE_SYMMETRIC_ENCRYPTION", "protectionLevel": "SOFTWARE"},
    }, parents=1),
    "google_monitoring_alert_policy": _named(25, "monitoring", f"{_P}/alertPolicies/4729000000", {
        "displayName": "ledger-api is slow", "combiner": "OR", "enabled": True, "userLabels": _LABELS["labels"],
        "conditions": [{
            "name": f"{_P}/alertPolicies/4729000000/conditions/1", "displayName": "Latency",
            "conditionThreshold": {
                "filter": 'metric.type="run.googleapis.com/request_latencies" resource.label.service_name="ledger-api"',
                "comparison": "COMPARISON_GT", "thresholdValue": 365, "duration": "300s",
                "aggregations": [{"alignmentPeriod": "60s", "perSeriesAligner": "ALIGN_PERCENTILE_99"}],
            },
        }],
    }),
    "google_logging_metric": Sample(15, _METRIC, f"{PROJECT} errors-000000", {
        "name": "errors-000000", "filter": 'severity>=ERROR AND labels.service="ledger-api"',
        "metricDescriptor": {"metricKind": "DELTA", "valueType": "INT64", "unit": "1"},
    }),
}  # fmt: skip

DEFAULT_GRANTS = {
    "google_storage_bucket": [
        (f"roles/storage.legacy{holder}{level}", f"project{who}:{PROJECT}")
        for holder in ("Bucket", "Object")
        for level, who in (("Owner", "Owner"), ("Owner", "Editor"), ("Reader", "Viewer"))
    ]
}
"""Google gives these roles on a new resource, and no state holds them."""
