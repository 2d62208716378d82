{{- range until (int .Values.shards) }}
{{- with merge (dict "Shard" .) $ }}
{{- if and .Values.persistence.enabled (or .Shard (not .Values.persistence.existingClaim)) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "driftd.metadata" . | nindent 2 }}
  annotations:
    # No scan can find absorbed drift again, so the ledger outlives the release.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- if kindIs "string" .Values.persistence.storageClass }}
  storageClassName: {{ .Values.persistence.storageClass | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size | quote }}
{{- end }}
{{- end }}
{{- end }}
