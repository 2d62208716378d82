{{- if .Values.gkeRules.enabled }}
apiVersion: monitoring.googleapis.com/v1
kind: Rules
metadata:
  {{- include "driftd.metadata" . | nindent 2 }}
spec:
  groups:
    {{- include "driftd.alertGroups" . | nindent 4 }}
{{- end }}
