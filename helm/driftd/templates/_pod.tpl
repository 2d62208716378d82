{{- define "driftd.remediationMode" -}}
{{- (.Values.config.remediation | default dict).mode | default "disabled" -}}
{{- end -}}

{{- define "driftd.pod" -}}
serviceAccountName: {{ include "driftd.serviceAccountName" . }}
automountServiceAccountToken: false
# A Service named driftd would otherwise add DRIFTD_* variables, and driftd reads those as settings.
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- if .Values.gitSync.repo }}
# The first scan must not run without the checkout, or a restart would resolve the alerts.
initContainers:
  - name: git-clone
    {{- include "driftd.gitSync" (merge (dict "Flags" (list "--one-time")) .) | nindent 4 }}
{{- end }}
containers:
  - name: driftd
    image: {{ include "driftd.image" . | quote }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    args: [serve]
    # Variables and not flags, so that `kubectl exec ... driftd undo` gets them too.
    env:
      - {name: DRIFTD_CONFIG, value: /etc/driftd/config.yaml}
      - {name: DRIFTD_LEDGER, value: /var/lib/driftd/ledger.db}
      - {name: DRIFTD_LISTEN, value: "{{ .Values.listen.host }}:{{ .Values.listen.port }}"}
      # Set even for one shard, so that envFrom cannot leave projects unscanned.
      - {name: DRIFTD_SHARD, value: "{{ .Shard }}/{{ .Values.shards }}"}
      {{- if .Values.baseline }}
      - {name: DRIFTD_BASELINE, value: /etc/driftd/baseline.json}
      {{- end }}
      {{- if not .Values.persistence.enabled }}
      # Beats envFrom, where the render cannot see an enforce that has no volume for its journal.
      - {name: DRIFTD_REMEDIATION__MODE, value: {{ include "driftd.remediationMode" . | quote }}}
      {{- end }}
      {{- if .Values.google.keySecret.name }}
      - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /var/run/secrets/google/key.json}
      {{- end }}
      {{- with .Values.env }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- with .Values.envFrom }}
    envFrom:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    ports:
      - {name: http, containerPort: {{ .Values.listen.port }}}
    {{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
    {{ $probe }}Probe:
      httpGet: {path: {{ $path }}, port: http}
      {{- with get $.Values.probes $probe }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- end }}
    resources:
      {{- toYaml .Values.resources | nindent 6 }}
    securityContext:
      {{- toYaml .Values.securityContext | nindent 6 }}
    volumeMounts:
      - {name: config, mountPath: /etc/driftd, readOnly: true}
      - {name: ledger, mountPath: /var/lib/driftd}
      {{- if .Values.google.keySecret.name }}
      - {name: google-key, mountPath: /var/run/secrets/google, readOnly: true}
      {{- end }}
      {{- if .Values.gitSync.repo }}
      - {name: git, mountPath: /git, readOnly: true}
      {{- end }}
      {{- with .Values.extraVolumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  {{- if .Values.gitSync.repo }}
  # If it exited on a failure, the pod would stop being ready. The daemon reports the error file as a gap instead.
  - name: git-sync
    {{- include "driftd.gitSync" (merge (dict "Flags" (list "--max-failures=-1" "--error-file=/git/error")) .) | nindent 4 }}
  {{- end }}
volumes:
  - name: config
    configMap:
      name: {{ include "driftd.fullname" . }}
  - name: ledger
    {{- if .Values.persistence.enabled }}
    persistentVolumeClaim:
      claimName: {{ and (not .Shard) .Values.persistence.existingClaim | default (include "driftd.name" .) }}
    {{- else }}
    emptyDir: {}
    {{- end }}
  {{- if .Values.google.keySecret.name }}
  - name: google-key
    secret:
      secretName: {{ .Values.google.keySecret.name }}
      defaultMode: 288 # 0440: the owner is root, and the pod reads through its fsGroup.
      items:
        - {key: {{ .Values.google.keySecret.key | quote }}, path: key.json}
  {{- end }}
  {{- if .Values.gitSync.repo }}
  - {name: git, emptyDir: {}}
  - {name: git-tmp, emptyDir: {}}
  {{- end }}
  {{- with .Values.gitSync.sshSecret }}
  - name: git-ssh
    secret:
      secretName: {{ . | quote }}
      defaultMode: 288
  {{- end }}
  {{- with .Values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}
