# This file shows every setting with its default. Pass the file as --config. See docs/configuration.md.
# Relative paths are relative to this file. Durations read 90s, 5m or 7d.

# The states to scan: files, folders, globs, URLs (docs/remote-state.md), or "-" for stdin.
# With none, driftd reads ./terraform.tfstate, or else the backend of the root in the current folder.
#   - gs://acme-tfstate/**/*.tfstate
#   - {source: "https://git.example.com/state/shop", headers_from_env: {Private-Token: GITLAB_TOKEN}}
#   - envs/**/*.tfstate
#   - {source: shop/terraform.tfstate, projects: [acme-shop]}
# `projects` says where a source may own resources, so that while it cannot be read,
# orphans are withheld there and not everywhere. `assume_unlocked: true` allows repairs
# where a lock cannot be seen. docs/remote-state.md has `workspaces`, `region`, `hostname`, `tags` and `hcp_project`.
# `ignore_changes_known: true` says that its code has no ignore_changes but those under `ignore`, so that the daemon may
# repair without reading the code. With `may_be_unapplied: true`, a backend that has no state yet is a note and not a gap.
# For a state that OpenTofu encrypted, here or in `repos`, add one of these. See docs/remote-state.md.
#     encryption: {passphrase_from_env: TOFU_PASSPHRASE}
#     encryption: {kms_key: projects/acme/locations/global/keyRings/tofu/cryptoKeys/state}
states: []

# Folders of Terraform configuration, whose roots' states are scanned. See docs/repositories.md.
#   - infra
#   - {path: infra, assume_unlocked: true}
#   - {path: /git/repo, sync_error_file: /git/error}    # while that file exists, the checkout may be out of date
repos: []

# Hosts, with any port, to which a repository's backend may have credentials sent.
trusted_hosts: []

# Globs or folders to leave out. Templates that only those states hold will look orphaned.
exclude_states: []

# A larger state is refused.
max_state_size: 512MiB

# The projects to scan. With none, driftd scans every project in which the states manage compute resources.
projects: []

# Scan only the projects that fall to shard I of N, counting from 0. Every shard reads every state.
shard: 0/1

# The services to compare: auto, or a list such as [compute, iam, storage]. iam includes projects.
# Under auto, a service beside Compute that refuses access is left out with a note,
# unless the ledger has seen that access given. A listed one that refuses is a gap.
services: auto
# Takes the place of a service's https://HOST, as in {storage: https://proxy.example/storage}.
endpoints: {}

compute:
  # The API's root. With http://, no credentials are looked up or sent, and each other
  # service is at ENDPOINT/HOST. With https://, they need `endpoints`, unless it is
  # Google's own or a Private Service Connect name.
  endpoint: null
  # Requests in flight at once. If all have stalled for 5s or more, two more may go.
  concurrency: 32
  # The request budget for each project, whose quota your applies share.
  # A sixth of it may go in one burst, and a rate limit halves it.
  requests_per_minute: 900
  # A service account to act as.
  impersonate_service_account: null
  # The project that pays for the calls.
  quota_project: null
  # These three govern reads of remote state too.
  # How long one request may stay silent.
  request_timeout: 60s
  # Further tries after a rate limit, a 5xx, a reset or a truncated reply. Rate limits are counted apart.
  retries: 5
  # The longest wait before the first retry. It doubles each time, up to 30s. After a rate limit, sixteen times this.
  backoff: 250ms

# Checks to turn on or off, by name or glob. `driftd explain` lists them.
checks:
  enable: []
  disable: []
  # Overrides a check's severity, as in {label-drift: critical}.
  severity: {}

# Findings to ignore. A rule matches on id, fingerprint, check, resource, address, block, source and field.
# All its keys must match.
# An id covers a critical finding, or a firewall-* warning, only together with that finding's fingerprint.
#   - {check: label-*, address: "module.legacy.*", field: "labels.cost_*", note: Set by billing, until: 2030-03-01}
#   - {block: module.lb.google_compute_backend_service.this, ignore_changes: [backend]}
ignore: []

# A file from --write-baseline. Its findings are ignored while their values stand.
baseline: null

# Gaps to keep out of the exit code. A rule matches on reason, source, project and collection.
#   - {reason: permission-denied, project: shared-images, note: Owned by the image team}
accept_gaps: []

# The deadline for a whole scan. What is unfinished becomes a gap.
timeout: 10m

# The least severity that gives exit code 1: info, warning, critical or never.
fail_on: warning

# debug, info, warning or error. With null it is info, but warning for `fix` and for a scan that prints a table.
log_level: null

# The SQLite file that remembers findings between scans. With null, `scan` remembers nothing,
# and the other commands use driftd/ledger.db in the user's state folder.
ledger: null

# How long a finding that state has absorbed stays up. A critical one does not expire.
absorbed_ttl: 7d

# How long the ledger keeps past scans, and findings that have not been seen since.
retention: 30d

# When `driftd serve` scans, after the scan at its start. Give one of the two.
schedule:
  interval: 5m
  # A cron expression in UTC, such as "*/10 * * * *".
  cron: null

# Who last wrote to a drifted resource, and what the daemon reads again between scans. See docs/daemon.md.
changes:
  # operations, audit-logs or none.
  source: operations
  # How often the daemon asks for new writes and for the states' versions. With null or never, it does not ask.
  poll: 15s
  # The Logging API's root, for audit-logs. With null, Google's, or compute.endpoint if that is http://.
  logging_endpoint: null
  # Globs for the accounts that run Terraform. Where a lock cannot be seen, their writes count as an apply for 10 minutes.
  terraform_principals: ["*.gserviceaccount.com"]

# Where `driftd serve` listens. Its routes have no authentication.
listen: 127.0.0.1:8080

# What the daemon's metrics give to alerts. See docs/deploying.md.
alerts:
  # Where people open the status page, so that a notification can link to each finding. {shard} is the shard's number.
  page_url: null
  # Critical findings that arise within this time of the first are notified together.
  # Keep Alertmanager's group_wait 90 seconds longer.
  critical_batch: 90s
  # Warnings and absorbed findings are batched for this long. Keep it shorter than the 15 minutes that a warning's alert waits.
  warning_batch: 10m

# Repairs. See docs/remediation.md. `mode`, `actions` and `grace` apply to the daemon, and the rest to `driftd fix` too.
remediation:
  # disabled, dry-run or enforce.
  mode: disabled
  # Any of detach-pool, remove-pool-member, restore-labels, delete-template and revert.
  actions: []
  # Globs on TYPE.FIELD, such as google_compute_url_map.*, that revert puts back besides the closing changes.
  fields: []
  # Globs on resource names. The daemon repairs, and anyone deletes, only what matches. Empty matches nothing.
  match: []
  # Projects for which `states` lists every state. Templates are deleted only there.
  complete_projects: []
  # How long a finding must stand unchanged before the daemon repairs it.
  grace: 15m
  # How old a template must be to be deleted, and how long the daemon must have seen it orphaned.
  template_min_age: 7d
  # With more actions than this in one project, none runs there.
  max_actions: 10
  # Whether a pool that a forwarding rule serves may lose its last running VM.
  allow_empty_pool: false
