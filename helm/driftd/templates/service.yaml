{{- range until (int .Values.shards) }}
{{- with merge (dict "Shard" .) $ }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "driftd.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "driftd.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- end }}
{{- end }}
