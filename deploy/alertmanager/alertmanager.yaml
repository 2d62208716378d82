# Sends driftd's alerts to Slack. Use the whole file, or copy the driftd route and its receivers into your own file.
# docs/deploying.md explains the grouping.
global:
  # Replace this with the URL of a Slack incoming webhook, and keep the result in a Secret.
  # An Alertmanager that can mount a file may use slack_api_url_file instead. GKE's managed one cannot.
  slack_api_url: https://slack-webhook.invalid

route:
  receiver: driftd-health
  routes:
    - matchers: [alertname =~ "Driftd.*"]
      receiver: driftd-health
      group_by: [namespace, job, alertname]
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 12h
      routes:
        # The alerts on findings.
        - matchers: [check != ""]
          receiver: driftd-warnings
          # Alertmanager sends a whole group again when it grows, so each batch is a group of its own.
          group_by: [namespace, job, batch]
          # driftd's alerts.warning_batch, a scrape and an evaluation, so that the batch is whole.
          group_wait: 11m30s
          group_interval: 1m
          # Alertmanager forgets what it sent after its --data.retention. To be reminded less often, raise both.
          repeat_interval: 120h
          routes:
            - matchers: [severity = "critical"]
              receiver: driftd-critical
              # The same for alerts.critical_batch.
              group_wait: 3m
            # An alert with another `for` than the warnings' would join their group early or late, so it needs a route.
            - matchers: [alertname = "DriftdAbsorbedDrift"]

receivers:
  # Add your pager to this one.
  - name: driftd-critical
    slack_configs:
      - &findings
        # Otherwise each alert that ends would send the rest of its group again.
        send_resolved: false
        color: >-
          {{ if eq .Status "resolved" }}good
          {{- else if eq .CommonLabels.severity "critical" }}danger{{ else }}warning{{ end }}
        # Slack reads <...> as a link or a mention, and a Terraform address can hold any text.
        title: &title >-
          [{{ if eq .Status "resolved" }}resolved{{ else }}{{ .CommonLabels.severity }}{{ end }}]
          {{ or .CommonAnnotations.summary (printf "%d alerts from driftd." (len .Alerts))
          | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}
        fallback: *title
        # Slack cuts a long message short, so after ten alerts this says how many there are.
        text: |-
          {{ $alerts := or .Alerts.Firing .Alerts.Resolved }}
          {{- range $number, $alert := $alerts }}{{ if lt $number 10 }}
          {{- $text := printf "%s\nRunbook: %s" .Annotations.description .Annotations.runbook_url }}
          {{- if not $.CommonAnnotations.summary }}{{ $text = printf "%s\n%s" .Annotations.summary $text }}{{ end }}
          {{- $text | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}

          {{ end }}{{ end }}
          {{- if gt (len $alerts) 10 }}These are 10 of {{ len $alerts }} alerts. The status page has the rest.{{ end }}
        # Not `text`, where a name's _ and * would be read as formatting.
        mrkdwn_in: [pretext]
  - name: driftd-warnings
    slack_configs:
      - *findings
  - name: driftd-health
    slack_configs:
      - <<: *findings
        send_resolved: true
