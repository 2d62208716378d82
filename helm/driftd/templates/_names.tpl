{{/* Short enough to take a suffix within the 63 characters of a label. */}}
{{- define "driftd.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-driftd" .Release.Name) (contains "driftd" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{/* Shard 0 has none, so it keeps its names and its volume whatever the number of shards. */}}
{{- define "driftd.shardSuffix" -}}
{{- with .Shard }}-shard-{{ . }}{{ end -}}
{{- end -}}

{{- define "driftd.name" -}}
{{ include "driftd.fullname" . }}{{ include "driftd.shardSuffix" . }}
{{- end -}}

{{- define "driftd.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (ternary (include "driftd.fullname" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{- define "driftd.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* One shard's pod. The name differs, since a further label would have to join shard 0's immutable selector. */}}
{{- define "driftd.selector" -}}
app.kubernetes.io/name: driftd{{ include "driftd.shardSuffix" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "driftd.everyShard" -}}
driftd/install: {{ include "driftd.fullname" . | quote }}
{{- end -}}

{{- define "driftd.labels" -}}
{{ include "driftd.selector" . }}
{{ include "driftd.everyShard" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Ends with the labels, so that a template can add its own. */}}
{{- define "driftd.metadata" -}}
name: {{ include "driftd.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "driftd.labels" . | nindent 2 }}
{{- end -}}
