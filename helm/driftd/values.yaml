# See docs/deploying.md. An unknown key, here or under `config`, fails the render.

image:
  # Required: where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# driftd's own settings, as in config.example.yaml, less `ledger`, `listen` and `shard`. A change restarts the pod.
config:
  # Required without `gitSync`, such as [gs://BUCKET/**/*.tfstate].
  states: []
  # auto compares every service that driftd may read. List them to make a refusal a gap.
  # services: [compute, iam, storage]
  # Takes the place of a service's https://HOST.
  # endpoints: {storage: https://proxy.example/storage}
  # Who last wrote to a drifted resource, and polling between scans. See docs/daemon.md. These are the defaults.
  # changes:
  #   # operations, audit-logs or none. audit-logs needs the Terraform module's `read_audit_logs`.
  #   source: operations
  #   # To stop polling, write never. Helm can drop a null, which would leave the default.
  #   poll: 15s
  #   logging_endpoint: null
  #   # Globs for the accounts that run Terraform. They matter only where a state's lock cannot be seen.
  #   terraform_principals: ["*.gserviceaccount.com"]
  # What notifications link to, and how findings are batched. See docs/deploying.md. These are the defaults.
  # alerts:
  #   # Where people open the status page, such as https://driftd.example.com. {shard} is the shard's number.
  #   page_url: null
  #   critical_batch: 90s
  #   warning_batch: 10m
  # Repairs. See docs/remediation.md. What is commented out shows its default.
  remediation:
    # disabled, dry-run or enforce. The last needs `persistence`, and the Terraform module's `repair_actions`.
    # A declared resource is repaired only with `gitSync`, or if its source has `ignore_changes_known: true`.
    mode: disabled
    # Any of detach-pool, remove-pool-member, restore-labels, delete-template and revert.
    actions: []
    # Globs on TYPE.FIELD, such as google_compute_url_map.*, that revert puts back besides the closing changes.
    # fields: []
    # Globs on the names of the resources that may be repaired. Empty matches nothing.
    match: []
    # Projects for which `states` lists every state. Templates are deleted only there.
    # complete_projects: []
    # How long a finding must stand unchanged before it is repaired.
    # grace: 15m
    # How old a template must be, and for how long an orphan, before it is deleted.
    # template_min_age: 7d
    # With more actions than this in one project, none runs there.
    # max_actions: 10
    # Whether a pool that a forwarding rule serves may lose its last running VM.
    # allow_empty_pool: false

# A git-sync sidecar keeps your Terraform repository at /git/repo, and the daemon takes up each commit at its next poll.
# All of it is scanned, unless `config.repos` names folders such as /git/repo/envs/prod.
gitSync:
  # Such as https://HOST/acme/infra.git or git@HOST:acme/infra.git. Empty means no sidecar.
  repo: ""
  # A branch, tag or full commit hash. HEAD is the default branch.
  ref: HEAD
  period: 30s
  image: registry.k8s.io/git-sync/git-sync:v4.7.1
  # For SSH: an existing Secret with the keys `ssh` and `known_hosts`.
  sshSecret: ""
  # For HTTPS, set GITSYNC_USERNAME and GITSYNC_PASSWORD, such as with envFrom [{secretRef: {name: driftd-git}}].
  # Only git-sync gets these.
  env: []
  envFrom: []
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
    limits:
      memory: 256Mi

# The text of a file from `driftd scan --write-baseline`: give it with --set-file baseline=driftd-baseline.json.
# A change needs no restart. It must fit in a ConfigMap, which holds 1 MiB.
baseline: ""

# Divides the projects among this many Deployments, each with its own volume, Service and `resources`.
# A change moves some projects to a ledger without their history, so read docs/deploying.md first.
shards: 1

# Replaces the name of every object.
fullnameOverride: ""

serviceAccount:
  create: true
  # Defaults to the name of the other objects.
  name: ""
  annotations: {}

# Set at most one. With neither, the pod has whatever identity the cluster gives it.
google:
  # Workload Identity: the email of the Google service account to act as.
  serviceAccount: ""
  # Or an existing Secret that holds a key file.
  keySecret:
    name: ""
    key: key.json

# Tokens for remote state, as a container's `env` and `envFrom`.
#   envFrom: [{secretRef: {name: driftd-tokens}}]
env: []
envFrom: []

# The ledger's volume. Without it, a new pod forgets each finding's age, all absorbed drift and the journal.
# Deleted templates are saved there, secrets and all, so guard its snapshots too.
persistence:
  enabled: true
  # Shard 0 uses this claim in place of a new one. Other shards always get their own.
  existingClaim: ""
  # Null is the cluster's default. SQLite needs working file locks, so avoid NFS.
  storageClass: null
  size: 1Gi

listen:
  # "[::]" on an IPv6 cluster.
  host: 0.0.0.0
  port: 8080

# Always ClusterIP, since the status page has no sign-in.
service:
  port: 8080
  annotations: {}

# For up to 10,000 managed resources. See docs/performance.md.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi

# Decoding a large state holds Python's lock for seconds, so the timeouts are long.
probes:
  startup: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 36}
  liveness: {periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 4}
  readiness: {periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 3}

podSecurityContext:
  runAsNonRoot: true
  # Only its owner can open the ledger, so to change this later, change the owner of the volume's files too.
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise each mount makes the ledger readable by its group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraVolumes: []
extraVolumeMounts: []

# Scraping by the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  # What your Prometheus selects monitors by, such as {release: kube-prometheus-stack}.
  labels: {}

# Scraping by GKE's Managed Service for Prometheus.
podMonitoring:
  enabled: false
  interval: 30s

# The alerts, for the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}

# The same alerts for GKE's managed service, which does not read a PrometheusRule.
gkeRules:
  enabled: false

alerts:
  # The URL at which your team reads docs/runbook.md. Each alert adds its own anchor.
  runbookUrl: docs/runbook.md
  # The age at which the last scan is stale. Null is four intervals plus the scan's timeout; a cron schedule needs it set.
  staleAfter: null
  # Added to every alert, for routing.
  labels: {}
  # By alert name, such as {DriftdLabelDrift: {for: 1h, labels: {team: billing}}, DriftdAbsent: {enabled: false}}.
  # A drift alert's `for` holds back its critical findings too.
  overrides: {}

# The dashboard, as a ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may reach the pod, such as Prometheus. With none, only `kubectl port-forward` does.
  from: []
  # Egress rules. With none, egress is not limited. Otherwise allow each of these, as docs/deploying.md does:
  # - DNS: port 53, over both UDP and TCP.
  # - Workload Identity: TCP to 169.254.169.252/32 on port 988, or with Dataplane V2 to 169.254.169.254/32 on port 80.
  #   With `google.keySecret`, oauth2.googleapis.com in its place.
  # - The states' hosts, and for `changes.source: audit-logs` also logging.googleapis.com.
  # - compute.googleapis.com and the host of each other service, from docs/coverage.md or `config.endpoints`.
  # - The host of `gitSync.repo`, which for SSH is on port 22.
  egress: []
