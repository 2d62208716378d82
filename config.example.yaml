# Every setting, with its default. Pass the file as --config. See docs/configuration.md.
# Relative paths are relative to this file. Durations read 90s, 5m or 7d.

# Files, folders, globs, URLs (docs/remote-state.md), or "-" for stdin. With none, ./terraform.tfstate.
#   - gs://acme-tfstate/**/*.tfstate
#   - {source: "https://git.example.com/state/shop", headers_from_env: {Private-Token: GITLAB_TOKEN}}
#   - envs/**/*.tfstate
#   - {source: shop/terraform.tfstate, projects: [acme-shop]}
# `projects` says where a source may own resources, so that while it cannot be read,
# orphans are withheld there and not everywhere.
states: []

# Globs or folders to leave out. Templates that only those states hold will look orphaned.
exclude_states: []

# A larger state is refused.
max_state_size: 512MiB

# Scan only these. With none, every project in which the states manage compute resources.
projects: []

compute:
  # The API's root. With http://, no credentials are looked up or sent.
  endpoint: null
  # Requests in flight at once.
  concurrency: 16
  # A service account to act as.
  impersonate_service_account: null
  # The project that pays for the calls.
  quota_project: null
  # How long one request may stay silent.
  request_timeout: 60s
  # Further tries after a rate limit, a 5xx, a reset or a truncated reply.
  retries: 5
  # The longest wait before the first retry. It doubles each time, up to 30s. After a rate limit, eight times this.
  backoff: 250ms

# Check names or globs; `driftd explain` lists them.
checks:
  enable: []
  disable: []
  # Such as {label-drift: critical}.
  severity: {}

# A rule matches on id, check, resource, address, source and field. All its keys must match.
#   - {check: label-*, address: "module.legacy.*", field: "labels.cost_*", note: Set by billing, until: 2030-03-01}
ignore: []

# Gaps to keep out of the exit code. A rule matches on reason, source, project and collection.
#   - {reason: permission-denied, project: shared-images, note: Owned by the image team}
accept_gaps: []

# The deadline for a whole scan. What is unfinished becomes a gap.
timeout: 10m

# The least severity that gives exit code 1: info, warning, critical or never.
fail_on: warning

# debug, info, warning or error.
log_level: info

# The SQLite file that remembers findings between scans. With null, `scan` remembers nothing,
# and the other commands use driftd/ledger.db in the user's state folder.
ledger: null

# How long a finding that state has absorbed stays up.
absorbed_ttl: 7d

# How long the ledger keeps past scans, and findings that have not been seen since.
retention: 30d

# When `driftd serve` scans, after the scan at its start. Give one of the two.
schedule:
  interval: 5m
  # Such as "*/10 * * * *", in UTC.
  cron: null

# Where `driftd serve` listens. Its routes have no authentication.
listen: 127.0.0.1:8080
