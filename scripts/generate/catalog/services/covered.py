"""The services and kinds that are covered, with what neither the provider nor a discovery document says of them."""

from scripts.generate.catalog.services.declare import Kind, Service

_P = "projects/{project}"
_L = f"{_P}/locations/{{location}}"
_POOLS = f"{_P}/locations/global/workloadIdentityPools"
_MAPS = f"{_P}/locations/global/certificateMaps"
_NETWORK = "projects/probe/global/networks/NAME"
_FULL = {"view": "FULL"}


def _above_projects(name: str, attribute: str, version: str = "") -> Kind:
    path, grant_path, permission = f"{name}s/{{name}}", f"{name}s/{{{attribute}}}", f"resourcemanager.{name}s"
    return Kind(path, name, only_grants=True, permission=permission, version=version, grant_path=grant_path)


def _monitoring(collection: str, name: str, needed: tuple[str, ...] = ()) -> Kind:
    path = f"{_P}/{collection}/{{name}}"
    return Kind(path, f"monitoring_{name}", state={"name": "PATH"}, labels="user_labels", needed=needed)


SERVICES = {
    "projects": Service(
        "Resource Manager",
        "cloudresourcemanager",
        "v1",
        ("project", "folder", "organization"),
        (
            Kind(
                _P,
                "project",
                state={"project_id": "NAME"},
                body={"projectId": "NAME", "lifecycleState": "ACTIVE", "parent": {"type": "folder"}},
                permission="resourcemanager.projects",
                grant_path=_P,
                listed=False,
            ),
            _above_projects("folder", "folder", "v3"),
            _above_projects("organization", "org_id"),
        ),
    ),
    "serviceusage": Service(
        "Service Usage",
        "serviceusage",
        "v1",
        ("project_service",),
        (
            Kind(
                f"{_P}/services/{{name}}",
                "project_service",
                state={"id": "probe/NAME", "service": "NAME"},
                body={"state": "ENABLED"},
                state_path=f"{_P}/services/{{service}}",
                page_size=200,
                list_query={"filter": "state:ENABLED"},
            ),
        ),
    ),
    "iam": Service(
        "IAM",
        "iam",
        "v1",
        ("iam_", "service_account", "project_iam_custom_role", "organization_iam_custom_role"),
        (
            Kind(f"{_P}/roles/{{name}}", "project_iam_custom_role", state={"role_id": "NAME"}, list_query=_FULL),
            Kind(
                "organizations/{organization}/roles/{name}",
                "organization_iam_custom_role",
                "organizationRoles",
                state={"role_id": "NAME", "org_id": "organization"},
                list_query=_FULL,
            ),
            Kind(f"{_P}/serviceAccounts/{{name}}", "service_account", state={"account_id": "NAME"}, page_size=100),
            Kind(
                f"{_P}/serviceAccounts/{{account}}/keys/{{name}}",
                "service_account_key",
                "serviceAccountKeys",
                state={"service_account_id": "PARENT"},
                permission="iam.serviceAccountKeys",
                list_query={"keyTypes": "USER_MANAGED"},
            ),
            Kind(
                f"{_POOLS}/{{name}}",
                "iam_workload_identity_pool",
                permission="iam.googleapis.com/workloadIdentityPools",
                state={"workload_identity_pool_id": "NAME"},
            ),
            Kind(
                f"{_POOLS}/{{pool}}/providers/{{name}}",
                "iam_workload_identity_pool_provider",
                "workloadIdentityPoolProviders",
                state={"workload_identity_pool_id": "pool", "workload_identity_pool_provider_id": "NAME"},
                permission="iam.googleapis.com/workloadIdentityPoolProviders",
                page_size=100,
            ),
        ),
    ),
    "storage": Service(
        "Cloud Storage",
        "storage",
        "v1",
        ("storage_",),
        (
            Kind(
                "b/{name}",
                "storage_bucket",
                "buckets",
                body={"id": "NAME"},
                state={"project": "probe"},
                permission="storage.buckets",
                permission_test={
                    "path": "b/{name}/iam/testPermissions",
                    "permission": "storage.buckets.getIpFilter",
                    "query": {"permissions": "storage.buckets.getIpFilter"},
                },
                list_query={"project": "{project}"},
            ),
        ),
        bare_names=True,
    ),
    "dns": Service(
        "Cloud DNS",
        "dns",
        "v1",
        ("dns_",),
        (
            Kind(f"{_P}/managedZones/{{name}}", "dns_managed_zone", needed=("*.networkUrl", "*.ipv4Address")),
            Kind(
                f"{_P}/managedZones/{{managed_zone}}/rrsets/{{name}}/{{type}}",
                "dns_record_set",
                body={"type": "A"},
                permission="dns.resourceRecordSets",
            ),
            Kind(f"{_P}/policies/{{name}}", "dns_policy", needed=("*.networkUrl", "*.ipv4Address")),
        ),
        bare_names=True,
    ),
    "pubsub": Service(
        "Pub/Sub",
        "pubsub",
        "v1",
        ("pubsub_",),
        (
            Kind(f"{_P}/topics/{{name}}", "pubsub_topic"),
            Kind(f"{_P}/subscriptions/{{name}}", "pubsub_subscription"),
            Kind(f"{_P}/schemas/{{name}}", "pubsub_schema", query=_FULL),
        ),
    ),
    "secrets": Service(
        "Secret Manager",
        "secretmanager",
        "v1",
        ("secret_manager_",),
        (
            Kind(f"{_P}/secrets/{{name}}", "secret_manager_secret", state={"secret_id": "NAME"}),
            Kind(
                f"{_P}/secrets/{{secret}}/versions/{{name}}",
                "secret_manager_secret_version",
                state={"name": "PATH", "secret": "PARENT"},
                body={"state": "DISABLED"},
            ),
        ),
    ),
    "kms": Service(
        "Cloud KMS",
        "cloudkms",
        "v1",
        ("kms_",),
        (
            Kind(f"{_L}/keyRings/{{name}}", "kms_key_ring"),
            Kind(f"{_L}/keyRings/{{key_ring}}/cryptoKeys/{{name}}", "kms_crypto_key", state={"key_ring": "PARENT"}),
        ),
    ),
    "artifacts": Service(
        "Artifact Registry",
        "artifactregistry",
        "v1",
        ("artifact_registry_",),
        (Kind(f"{_L}/repositories/{{name}}", "artifact_registry_repository", state={"repository_id": "NAME"}),),
    ),
    "sql": Service(
        "Cloud SQL",
        "sqladmin",
        "v1beta4",
        ("sql_",),
        (
            Kind(f"{_P}/instances/{{name}}", "sql_database_instance", labels="settings.user_labels"),
            Kind(f"{_P}/instances/{{instance}}/databases/{{name}}", "sql_database"),
            Kind(f"{_P}/instances/{{instance}}/users/{{+name}}", "sql_user"),
        ),
        iam_name="cloudsql",
        bare_names=True,
    ),
    "gke": Service(
        "Kubernetes Engine",
        "container",
        "v1",
        ("container_cluster", "container_node_pool"),
        (
            Kind(
                f"{_L}/clusters/{{name}}",
                "container_cluster",
                hiding=("maintenancePolicy.window.dailyMaintenanceWindow",),
                unfilled=("instanceGroupUrls", "nodePools[].instanceGroupUrls"),
                any_location=True,
                labels="resource_labels",
            ),
            Kind(
                f"{_L}/clusters/{{cluster}}/nodePools/{{name}}",
                "container_node_pool",
                unfilled=("instanceGroupUrls",),
                permission="container.clusters",
            ),
        ),
        bare_names=True,
    ),
    "run": Service(
        "Cloud Run",
        "run",
        "v2",
        ("cloud_run_",),
        (Kind(f"{_L}/services/{{name}}", "cloud_run_v2_service"), Kind(f"{_L}/jobs/{{name}}", "cloud_run_v2_job")),
    ),
    "redis": Service(
        "Memorystore for Redis",
        "redis",
        "v1",
        ("redis_",),
        (
            Kind(
                f"{_L}/instances/{{name}}",
                "redis_instance",
                state={"region": "us-central1"},
                item_path="{+name}",
                any_location=True,
            ),
            Kind(
                f"{_L}/clusters/{{name}}",
                "redis_cluster",
                state={"region": "us-central1"},
                item_path="{+name}",
                any_location=True,
            ),
        ),
    ),
    "bigquery": Service(
        "BigQuery",
        "bigquery",
        "v2",
        ("bigquery_",),
        (
            Kind(
                f"{_P}/datasets/{{name}}",
                "bigquery_dataset",
                state={"dataset_id": "NAME"},
                body={"datasetReference": {"projectId": "probe", "datasetId": "NAME"}},
                item_path=f"{_P}/datasets/{{datasetReference.datasetId}}",
                list_query={"all": "true"},
                get_query={"accessPolicyVersion": "3"},
            ),
            Kind(
                f"{_P}/datasets/{{dataset}}/tables/{{name}}",
                "bigquery_table",
                policy_version=1,
                state={"dataset_id": "dataset", "table_id": "NAME"},
                body={"tableReference": {"projectId": "probe", "datasetId": "dataset", "tableId": "NAME"}},
                item_path=f"{_P}/datasets/{{dataset}}/tables/{{tableReference.tableId}}",
            ),
        ),
    ),
    "logging": Service(
        "Cloud Logging",
        "logging",
        "v2",
        ("logging_",),
        (
            Kind(f"{_P}/sinks/{{name}}", "logging_project_sink", body={"name": "NAME"}),
            Kind(f"{_P}/metrics/{{+name}}", "logging_metric", body={"name": "NAME"}, permission="logging.logMetrics"),
            Kind(f"{_P}/exclusions/{{name}}", "logging_project_exclusion", body={"name": "NAME"}),
            Kind(
                f"{_L}/buckets/{{name}}",
                "logging_project_bucket_config",
                state={"bucket_id": "NAME"},
                item_path="{+name}",
                any_location=True,
            ),
            Kind(f"{_L}/buckets/{{bucket}}/views/{{name}}", "logging_log_view", state={"parent": "projects/probe"}),
        ),
    ),
    "servicenetworking": Service(
        "Service Networking",
        "servicenetworking",
        "v1",
        ("service_networking_",),
        (
            # The API gives a connection no name. State lacks the project's number, which its reader must supply.
            Kind(
                "services/{service}/connections/{project_number}-{network}",
                "service_networking_connection",
                state={"id": f"{_NETWORK}:service", "network": _NETWORK},
                body={"network": "projects/700000000001/global/networks/NAME", "service": "services/service"},
                list_query={"network": "projects/{project_number}/global/networks/{network}"},
            ),
        ),
    ),
    "certificates": Service(
        "Certificate Manager",
        "certificatemanager",
        "v1",
        ("certificate_manager_",),
        (
            Kind(
                f"{_L}/certificates/{{name}}", "certificate_manager_certificate", permission="certificatemanager.certs"
            ),
            Kind(f"{_MAPS}/{{name}}", "certificate_manager_certificate_map", permission="certificatemanager.certmaps"),
            Kind(
                f"{_MAPS}/{{map}}/certificateMapEntries/{{name}}",
                "certificate_manager_certificate_map_entry",
                permission="certificatemanager.certmapentries",
            ),
            Kind(
                f"{_L}/dnsAuthorizations/{{name}}",
                "certificate_manager_dns_authorization",
                permission="certificatemanager.dnsauthorizations",
            ),
            Kind(
                f"{_L}/certificateIssuanceConfigs/{{name}}",
                "certificate_manager_certificate_issuance_config",
                permission="certificatemanager.certissuanceconfigs",
            ),
        ),
    ),
    "monitoring": Service(
        "Cloud Monitoring",
        "monitoring",
        "v3",
        ("monitoring_",),
        (
            _monitoring("alertPolicies", "alert_policy"),
            _monitoring("notificationChannels", "notification_channel"),
            _monitoring("uptimeCheckConfigs", "uptime_check_config", needed=("resourceGroup.groupId",)),
        ),
    ),
}
