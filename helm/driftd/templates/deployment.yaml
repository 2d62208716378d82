{{- range until (int .Values.shards) }}
{{- with merge (dict "Shard" .) $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "driftd.metadata" . | nindent 2 }}
spec:
  # The ledger has one writer, so the old pod must be gone before the new one starts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "driftd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "driftd.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $own := dict "checksum/config" (toYaml .Values.config | sha256sum) "driftd/shards" (toString .Values.shards) }}
        {{- merge $own .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "driftd.pod" . | nindent 6 }}
{{- end }}
{{- end }}
