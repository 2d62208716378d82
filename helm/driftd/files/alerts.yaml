# A copy of deploy/prometheus/alerts.yaml. Edit that.
# Alerts for a daemon scraped as job="driftd". The chart fills in its own job, the runbook's URL and the age at
# which scans are stale. After an edit, run `make generate`.
#
# Each range bridges a restart of the pod, which would otherwise resolve an alert and raise it again.
# Each `for` of 15m outlasts that range plus one 5m scan, so what a single scan saw alerts nobody.
# All shards are scraped as the one job. `max` makes one alert of what several of them report.
#
# The labels `since` and `batch` make a later finding a new alert, and never change for an earlier one: see
# docs/deploying.md. Each drift alert has two rules, because a critical finding does not wait.
#
# A critical finding's alert goes on unchanged when state absorbs it. The first part of those rules adds up the two
# statuses, which the range would count twice just after a refresh.
groups:
  - name: driftd-drift
    interval: 30s
    rules:
      - alert: DriftdPoolDrift
        expr: |
          sum without (status) (max by (namespace, job, project, check, severity, since, batch, status) (
            driftd_alert_findings{
              job="driftd", status=~"open|absorbed", severity="critical", check=~"target-pool-.*"
            }
          )) or max by (namespace, job, project, check, severity, since, batch) (max_over_time(
            driftd_alert_findings{
              job="driftd", status=~"open|absorbed", severity="critical", check=~"target-pool-.*"
            }[5m]
          ))
        for: 0s
        labels:
          severity: critical
        annotations: &pools
          summary: Target pools in {{ $labels.project }} differ from Terraform state.
          description: &findings |-
            Open {{ $labels.check }} findings: {{ $value }}.{{ if gt $value 10.0 }} Among them:{{ end }}
            {{- $match := printf "namespace=%q, job=%q, project=%q, check=%q, since=%q, severity=%q"
              $labels.namespace $labels.job $labels.project $labels.check $labels.since $labels.severity }}
            {{- $status := "open" }}{{ if eq $labels.severity "critical" }}{{ $status = "open|absorbed" }}{{ end }}
            {{- $names := printf "last_over_time(driftd_alert_finding_info{%s, status=~%q}[5m])" $match $status }}
            {{- range printf "topk(10, max by (resource, address, link) (%s))" $names | query | sortByLabel "resource" }}
            {{ .Labels.resource }}{{ with .Labels.address }} ({{ . }}){{ end }}{{ with .Labels.link }} {{ . }}{{ end }}
            {{- end }}
          runbook_url: docs/runbook.md#driftdpooldrift
      - alert: DriftdPoolDrift
        expr: |
          max by (namespace, job, project, check, severity, since, batch) (max_over_time(
            driftd_alert_findings{job="driftd", status="open", severity="warning", check=~"target-pool-.*"}[5m]
          ))
        for: 15m
        labels:
          severity: warning
        annotations: *pools

      - alert: DriftdLabelDrift
        expr: |
          sum without (status) (max by (namespace, job, project, check, severity, since, batch, status) (
            driftd_alert_findings{
              job="driftd", status=~"open|absorbed", severity="critical", check=~"label-.*"
            }
          )) or max by (namespace, job, project, check, severity, since, batch) (max_over_time(
            driftd_alert_findings{
              job="driftd", status=~"open|absorbed", severity="critical", check=~"label-.*"
            }[5m]
          ))
        for: 0s
        labels:
          severity: critical
        annotations: &labels
          summary: Labels in {{ $labels.project }} differ from Terraform state.
          description: *findings
          runbook_url: docs/runbook.md#driftdlabeldrift
      - alert: DriftdLabelDrift
        expr: |
          max by (namespace, job, project, check, severity, since, batch) (max_over_time(
            driftd_alert_findings{job="driftd", status="open", severity="warning", check=~"label-.*"}[5m]
          ))
        for: 15m
        labels:
          severity: warning
        annotations: *labels

      - alert: DriftdOrphanedTemplates
        expr: |
          sum without (status) (max by (namespace, job, project, check, severity, since, batch, status) (
            driftd_alert_findings{
              job="driftd", status=~"open|absorbed", severity="critical", check="template-orphaned"
            }
          )) or max by (namespace, job, project, check, severity, since, batch) (max_over_time(
            driftd_alert_findings{
              job="driftd", status=~"open|absorbed", severity="critical", check="template-orphaned"
            }[5m]
          ))
        for: 0s
        labels:
          severity: critical
        annotations: &orphans
          summary: Instance templates in {{ $labels.project }} are in no state and unused.
          description: *findings
          runbook_url: docs/runbook.md#driftdorphanedtemplates
      - alert: DriftdOrphanedTemplates
        expr: |
          max by (namespace, job, project, check, severity, since, batch) (max_over_time(
            driftd_alert_findings{job="driftd", status="open", severity="warning", check="template-orphaned"}[5m]
          ))
        for: 15m
        labels:
          severity: warning
        annotations: *orphans

      - alert: DriftdOtherDrift
        expr: |
          sum without (status) (max by (namespace, job, project, check, severity, since, batch, status) (
            driftd_alert_findings{
              job="driftd", status=~"open|absorbed", severity="critical",
              check!~"target-pool-.*|label-.*|template-orphaned"
            }
          )) or max by (namespace, job, project, check, severity, since, batch) (max_over_time(
            driftd_alert_findings{
              job="driftd", status=~"open|absorbed", severity="critical",
              check!~"target-pool-.*|label-.*|template-orphaned"
            }[5m]
          ))
        for: 0s
        labels:
          severity: critical
        annotations: &others
          summary: Resources in {{ $labels.project }} differ from Terraform state.
          description: *findings
          runbook_url: docs/runbook.md#driftdotherdrift
      - alert: DriftdOtherDrift
        expr: |
          max by (namespace, job, project, check, severity, since, batch) (max_over_time(
            driftd_alert_findings{
              job="driftd", status="open", severity="warning", check!~"target-pool-.*|label-.*|template-orphaned"
            }[5m]
          ))
        for: 15m
        labels:
          severity: warning
        annotations: *others

      # Starts as a warning's own alert ends.
      - alert: DriftdAbsorbedDrift
        expr: |
          max by (namespace, job, project, check, since, batch) (max_over_time(
            driftd_alert_findings{job="driftd", status="absorbed", severity="warning"}[5m]
          ))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Terraform state took on drift in {{ $labels.project }} that nobody repaired.
          description: |-
            Absorbed {{ $labels.check }} findings: {{ $value }}. Repair or acknowledge each.
            {{- $match := printf "namespace=%q, job=%q, project=%q, check=%q, since=%q, severity='warning'"
              $labels.namespace $labels.job $labels.project $labels.check $labels.since }}
            {{- $names := printf "last_over_time(driftd_alert_finding_info{%s, status='absorbed'}[5m])" $match }}
            {{- range printf "topk(10, max by (resource, address, link) (%s))" $names | query | sortByLabel "resource" }}
            {{ .Labels.resource }}{{ with .Labels.address }} ({{ . }}){{ end }}{{ with .Labels.link }} {{ . }}{{ end }}
            {{- end }}
          runbook_url: docs/runbook.md#driftdabsorbeddrift

  # A repair has already waited out its grace, so here one scan is enough. The 15m ranges outlast a new pod's first scan.
  - name: driftd-repairs
    rules:
      # The gauge catches a failure that came before a new pod's first scrape, which the counter shows as no increase.
      - alert: DriftdRepairFailed
        expr: |
          sum by (namespace, job, action) (increase(
            driftd_remediations_total{job="driftd", result="failed"}[1h]
          )) > 0
          or
          max by (namespace, job, action) (max_over_time(
            driftd_last_scan_remediations{job="driftd", result="failed"}[1h]
          )) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A {{ $labels.action }} repair failed in the last hour.
          description: Part of it may have been made. The log and `driftd journal` give the cause.
          runbook_url: docs/runbook.md#driftdrepairfailed

      - alert: DriftdRepairRecurring
        expr: |
          max by (namespace, job, project, action) (max_over_time(
            driftd_recurring_remediations{job="driftd"}[15m]
          )) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A {{ $labels.action }} repair in {{ $labels.project }} does not last.
          description: "Findings repaired three times in a day, which driftd now leaves alone: {{ $value }}."
          runbook_url: docs/runbook.md#driftdrepairrecurring

      - alert: DriftdRepairCapTripped
        expr: |
          max by (namespace, job, project) (max_over_time(
            driftd_last_scan_remediations{job="driftd", guard="cap"}[15m]
          )) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: So many repairs are due in {{ $labels.project }} that driftd makes none.
          description: More than remediation.max_actions suggests a wrong state. Check it before you raise the limit.
          runbook_url: docs/runbook.md#driftdrepaircaptripped

      - alert: DriftdLedgerLost
        expr: |
          max by (namespace, job) (max_over_time(
            driftd_ledger_lost{job="driftd"}[15m]
          )) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: driftd's ledger was removed or replaced, so it makes no repairs.
          description: Its journal, backups and absorbed findings are gone. Put it back, or run `driftd ack ledger`.
          runbook_url: docs/runbook.md#driftdledgerlost

  - name: driftd-health
    rules:
      # Not by reason: an outage that alternates between errors and timeouts would never last long enough.
      - alert: DriftdScansIncomplete
        expr: |
          max by (namespace, job, project) (max_over_time(
            driftd_scan_gaps{job="driftd", accepted="false", reason!="state-busy"}[5m]
          )) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: driftd cannot see all of {{ or $labels.project "the estate" }}.
          description: Drift there may go unreported. The status page gives each gap's cause and cure.
          runbook_url: docs/runbook.md#driftdscansincomplete

      # An ordinary apply makes this gap too, so it gets far longer than the others.
      - alert: DriftdStateStuck
        expr: |
          max by (namespace, job, project) (max_over_time(
            driftd_scan_gaps{job="driftd", accepted="false", reason="state-busy"}[5m]
          )) > 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: A Terraform state of {{ or $labels.project "the estate" }} has been busy for hours.
          description: Its new findings raise no alert while it is locked or changing.
          runbook_url: docs/runbook.md#driftdstatestuck

      # The timestamp is 0 until the first report, and `for` outlasts that scan's 10m deadline.
      # The range outlasts the back-off of a pod that keeps crashing. By shard, or a healthy one would hide the rest.
      - alert: DriftdScansStale
        expr: |
          time() - max by (namespace, job, shard) (
            max_over_time(driftd_shard_info{job="driftd"}[15m])
            * ignoring (shard, shards) group_left ()
            max_over_time(driftd_last_scan_timestamp_seconds{job="driftd"}[15m])
          ) > 1800
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: driftd is running, but its scans give no report.
          description: The findings that shard {{ $labels.shard }} serves are out of date.
          runbook_url: docs/runbook.md#driftdscansstale

      # PromQL cannot read a label as a number, so count_values turns the count into a label to hold against `shards`.
      - alert: DriftdShardMissing
        expr: |
          count by (namespace, job, shards) (max by (namespace, job, shards, shard) (driftd_shard_info{job="driftd"}))
          unless on (namespace, job, shards)
          count_values by (namespace, job) ("shards",
            count by (namespace, job, shards) (max by (namespace, job, shards, shard) (driftd_shard_info{job="driftd"}))
          )
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Prometheus gets metrics from only {{ $value }} of driftd's {{ $labels.shards }} shards.
          description: No drift alert can fire for the other shards' projects, and those that were firing have resolved.
          runbook_url: docs/runbook.md#driftdshardmissing

      - alert: DriftdAbsent
        expr: |
          absent(driftd_build_info{job="driftd"})
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Prometheus gets no metrics from driftd.
          description: No drift alert can fire, and those that were firing have resolved without a repair.
          runbook_url: docs/runbook.md#driftdabsent
