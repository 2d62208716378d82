{{- /* What the schema cannot say: values that are missing, or that contradict each other. */ -}}
{{- with .Values }}
{{- $_ := required "Set image.repository to where you pushed the image built from deploy/Dockerfile." .image.repository }}
{{- if not (or .config.states .config.repos .gitSync.repo) }}
{{- $_ = required "Set config.states to the Terraform states to read, such as gs://BUCKET/**/*.tfstate, or set gitSync.repo." "" }}
{{- end }}
{{- if regexMatch "^[a-z]+://[^/]*:[^/]*@|^https?://[^/]*@" .gitSync.repo }}
{{- fail "Take the credentials out of gitSync.repo, where anyone who can list pods would see them. Use gitSync.envFrom." }}
{{- end }}
{{- if and (not .gitSync.repo) (or .gitSync.sshSecret .gitSync.env .gitSync.envFrom) }}
{{- fail "gitSync has credentials or variables, but no gitSync.repo." }}
{{- end }}
{{- if and .baseline .config.baseline }}
{{- fail "Set baseline or config.baseline, not both: the first is a file's text, and the second a path in the pod." }}
{{- end }}
{{- if and .baseline (not (hasKey (fromJson .baseline) "baseline_version")) }}
{{- fail "baseline must be the text of a file from `driftd scan --write-baseline`. Give it with --set-file." }}
{{- end }}
{{- if and .google.serviceAccount .google.keySecret.name }}
{{- fail "Set google.serviceAccount or google.keySecret.name, not both: the key would always win." }}
{{- end }}
{{- if and .google.serviceAccount (not .serviceAccount.create) }}
{{- fail "google.serviceAccount needs serviceAccount.create. Otherwise annotate your own ServiceAccount." }}
{{- end }}
{{- if and .persistence.existingClaim (not .persistence.enabled) }}
{{- fail "persistence.existingClaim needs persistence.enabled." }}
{{- end }}
{{- if and (eq (include "driftd.remediationMode" $) "enforce") (not .persistence.enabled) }}
{{- fail "config.remediation.mode: enforce needs persistence.enabled, or the journal and template backups die with the pod." }}
{{- end }}
{{- range untilStep 1 (int .shards) 1 }}
{{- if eq $.Values.persistence.existingClaim (include "driftd.name" (merge (dict "Shard" .) $)) }}
{{- fail (printf "persistence.existingClaim is for shard 0, but names the claim of shard %d. Two shards cannot share a ledger." .) }}
{{- end }}
{{- end }}
{{- range .env }}
{{- if eq (upper (toString .name)) "DRIFTD_SHARD" }}
{{- fail (printf "Take %s out of env, and set shards." .name) }}
{{- end }}
{{- if regexMatch "(?i)^DRIFTD_(LEDGER$|REMEDIATION)" (toString .name) }}
{{- fail (printf "Take %s out of env. Repairs are set in config.remediation, and the ledger stays on its volume." .name) }}
{{- end }}
{{- end }}
{{- if and .networkPolicy.enabled (not .networkPolicy.from) (or .serviceMonitor.enabled .podMonitoring.enabled) }}
{{- fail "The NetworkPolicy would block every scrape. Name Prometheus in networkPolicy.from." }}
{{- end }}
{{- end }}
