{{/* The settings. With git-sync, each repository in the checkout is told where failures are recorded. */}}
{{- define "driftd.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if .Values.gitSync.repo -}}
{{- $repos := list -}}
{{- $isUsed := false -}}
{{- range $repo := $config.repos | default (list "/git/repo") -}}
{{- if kindIs "string" $repo }}{{ $repo = dict "path" $repo }}{{ end -}}
{{- if hasPrefix "/git/repo/" (printf "%s/" $repo.path) -}}
{{- $_ := set $repo "sync_error_file" "/git/error" -}}
{{- $isUsed = true -}}
{{- end -}}
{{- $repos = append $repos $repo -}}
{{- end -}}
{{- if not $isUsed -}}
{{- fail "config.repos names nothing in /git/repo, where gitSync keeps the checkout." -}}
{{- end -}}
{{- $_ := set $config "repos" $repos -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{/* A git-sync container without its name. `Flags` has its further arguments. */}}
{{- define "driftd.gitSync" -}}
{{- with .Values.gitSync -}}
image: {{ .image | quote }}
args:
  - {{ printf "--repo=%s" .repo | quote }}
  - {{ printf "--ref=%s" .ref | quote }}
  - --period={{ .period }}
  - --root=/git/root
  - --link=/git/repo
  {{- toYaml $.Flags | nindent 2 }}
{{- range $key := list "env" "envFrom" "resources" }}
{{- with get $.Values.gitSync $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
securityContext:
  {{- /* SSH needs a user that is in the image's /etc/passwd, and a read-only container cannot add one. */}}
  {{- merge (dict "runAsUser" 65533) $.Values.securityContext | toYaml | nindent 2 }}
volumeMounts:
  - {name: git, mountPath: /git}
  - {name: git-tmp, mountPath: /tmp}
  {{- if .sshSecret }}
  - {name: git-ssh, mountPath: /etc/git-secret, readOnly: true}
  {{- end }}
{{- end -}}
{{- end -}}
