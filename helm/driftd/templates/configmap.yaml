apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftd.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "driftd.config" . | nindent 4 }}
  {{- with .Values.baseline }}
  baseline.json: {{ toJson . }}
  {{- end }}
