{{- /*
Pods that divide the projects differently can both hold one, and their ledgers share no lock. So none may enforce
until all agree. The pods count as well as the Deployment, since they outlive a change to it.
*/ -}}
{{- if eq (include "driftd.remediationMode" .) "enforce" }}
{{- $name := include "driftd.fullname" . }}
{{- $live := dict }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace $name }}
{{- $_ := set $live (printf "Deployment %s" $name) .spec.template }}
{{- end }}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
{{- $ended := has (dig "status" "phase" "" .) (list "Failed" "Succeeded") }}
{{- if and (eq (dig "metadata" "labels" "driftd/install" "" .) $name) (not $ended) }}
{{- $_ := set $live (printf "Pod %s" .metadata.name) . }}
{{- end }}
{{- end }}
{{- range $what, $pod := $live }}
{{- $shards := dig "metadata" "annotations" "driftd/shards" "1" $pod }}
{{- if ne $shards (toString $.Values.shards) }}
{{- fail (printf "%s still has shards: %s, so two pods could repair one resource. Change shards with config.remediation.mode: dry-run, and enforce once the old pods are gone." $what $shards) }}
{{- end }}
{{- end }}
{{- end }}
