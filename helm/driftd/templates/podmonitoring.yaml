{{- if .Values.podMonitoring.enabled }}
apiVersion: monitoring.googleapis.com/v1
kind: PodMonitoring
metadata:
  {{- include "driftd.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "driftd.everyShard" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .Values.podMonitoring.interval }}}
{{- end }}
