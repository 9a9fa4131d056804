{{- /* As templates, so that an upgrade updates them. Their annotation keeps them on uninstall. */}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
