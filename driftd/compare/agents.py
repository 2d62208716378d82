"""Tell the grants that Google gives its own agents from those that a person made.

Anyone can name a service account `service-NUMBER` in a project of their own, and Google does not promise to reserve
project IDs that start with `gcp-sa-`. Anyone can also give a real agent another role. So the number and the role must
be right, and the account must be in a project that is known to be Google's.
"""

import re

from driftd.catalog.grants import Grant

_AFTER_GCP_SA = """
    accessapproval adsdatahub agentgateway aiplatform aiplatform-cc aiplatform-ft aiplatform-is aiplatform-pie
    aiplatform-re aiplatform-vm alloydb anthos anthosaudit anthosconfigmanagement anthosidentityservice
    anthospolicycontroller anthossupport apigateway apigateway-mgmt apigee apigeeregistry apihub apikeys apim
    appdevexperience apphub appoptimize artifactregistry asm-hpsa assuredoss assuredworkloads audit-manager autoannotate
    automl autopush-gkehub autopush-mcmetering backupdr backupdr-run bigqueryconnection bigquerydatatransfer bigqueryri
    bigqueryspark bigquerytardis bigtable binaryauthorization bms bne bqms ccai-cmek ccaip ccinsights-cmek
    certificatemanager ces chronicle chronicle-soar cloud-cw cloud-cw-cmek cloud-ekg cloud-sql cloud-trace
    cloudaicompanion cloudasset cloudbatch cloudbuild cloudcontrolspartner clouddeploy cloudiot cloudkms cloudoptim
    cloudresourcemanager cloudscheduler cloudtasks compute-usage computescanning config configdelivery connectedsheets
    connectors contactcenterinsights containerscanning containersec crashlytics csc-hpsa dataconnectors dataform
    datafusion datalabeling datamigration datapipelines dataplex dataplex-cmek dataprocrmnode datastream datastudio
    datastudio-cmek dep designcenter devconnect diagon dialogflow dialogflow-cmek discoveryengine dns edgecontainer
    edgecontainercluster edgecontainergcr effectivepolicy ekms endpoints eventarc firebase firebaseappcheck
    firebaseapphosting firebasedatabase firebasedataconnect firebaseml firebasemods firebasestorage firebasevertexai
    firestore firewallinsights fs-spanner geminicodeassistmp geminidataanalytics generativelanguage gkebackup
    gkedataplanev2 gkehub gkemulticloud gkemulticloudcontainer gkemulticloudcpmachine gkemulticloudnpmachine gkenode
    gkeonprem global-spanner gsuiteaddons healthcare hypercomputecluster iap identitytoolkit integrations ivs
    krmapihosting krmapihosting-dataplane ktd-control ktd-hpsa livestream logging looker lustre managedflink
    managedkafka mcmetering mcsd memorystore meshconfig meshcontrolplane meshdataplane metastore mi migcenter modelarmor
    monitoring monitoring-notification multiclusteringress netapp networkactions networkconnectivity networkmanagement
    networksecurity notebooks notebooks-vm notebooksecurityscanner ns-authz nss-hpsa observability oci ondemandscanning
    osconfig osconfig-rollout othercloudcfg pam parallelstore pm privateca prod-bigqueryomni prod-dai-core progrollout
    pubsub pubsublite rbe recommendationengine remotebuild retail riskmanager rma routeoptim run-ai runapps
    saasservicemgmt sandbox-clouddeploy scc-bulk-export scc-notification scc-vmtd sccspanner secretmanager
    securewebproxy securitycenter servicedirectory servicemesh sourcemanager spanner spectrumsas speech
    staging-krmapihosting storage-search storageinsights stream tpu transcoder transferappliance translation
    v1-remediator vectorsearch vertex-agent vertex-bp vertex-es vertex-eval vertex-ex vertex-ex-cc vertex-logging
    vertex-mm vertex-moss-ft vertex-nb vertex-op vertex-rag vertex-sandbox vertex-shtune vertex-telemetry vertex-tune
    vertex-vtc visionai vmmigration vmwareengine vpcaccess vs-cmek websecurityscanner workflows workloadmanager
    workstations workstationsvm
"""
_OTHER_PROJECTS = """
    cloud-filer cloud-memcache-sa cloud-ml.google.com cloud-redis cloud-tpu cloudcomposer-accounts compute-system
    container-analysis container-engine-robot containerregistry dataflow-service-producer-prod dataproc-accounts dlp-api
    firebase-rules gae-api-prod.google.com gcf-admin-robot gcp-gae-service serverless-robot-prod service-networking
    sourcerepo-service-accounts
"""
_PROJECTS = frozenset((*(f"gcp-sa-{name}" for name in _AFTER_GCP_SA.split()), *_OTHER_PROJECTS.split()))
"""Google keeps its agents in these projects. Nobody else can have their IDs, since an ID is never given out twice."""

_AGENT = re.compile(r"serviceAccount:service-(?:org-|folder-)?(\d+)@(.+)\.iam\.gserviceaccount\.com")
_AGENT_ROLE = re.compile(r"roles/(?:[\w.]+[sS]erviceAgent|firebaserules\.system)")
_OLDER_AGENTS = re.compile(
    r"roles/editor/serviceAccount:(?:(\d+)@cloudservices|service-(\d+)@containerregistry\.iam)\.gserviceaccount\.com"
    r"|roles/compute\.instanceGroupManagerServiceAgent/serviceAccount:(\d+)@cloudservices\.gserviceaccount\.com"
    r"|roles/cloudbuild\.builds\.builder/serviceAccount:(\d+)@cloudbuild\.gserviceaccount\.com"
)
_DEFAULT_ACCOUNT = re.compile(r"roles/editor/serviceAccount:(\d+)-compute@developer\.gserviceaccount\.com")


def agent_number(grant: Grant) -> str | None:
    """Return the number of the project, folder or organisation on which Google gives this role to this agent."""
    if (agent := _AGENT.fullmatch(grant.member)) and agent[2] in _PROJECTS and _AGENT_ROLE.fullmatch(grant.role):
        return None if grant.condition else agent[1]
    return _number(_OLDER_AGENTS, grant)


def default_account_number(grant: Grant) -> str | None:
    """Return the number of the project in which Compute's default account starts with this role."""
    return _number(_DEFAULT_ACCOUNT, grant)


def _number(pattern: re.Pattern[str], grant: Grant) -> str | None:
    match = pattern.fullmatch(grant.key)
    return next(filter(None, match.groups())) if match else None
