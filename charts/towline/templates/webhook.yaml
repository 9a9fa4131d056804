apiVersion: v1
kind: Service
metadata:
  name: towline-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "towline.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: towline, app.kubernetes.io/component: controller}
  ports: [{name: http, port: 80, targetPort: webhook}]
{{- with .Values.webhook.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: towline-webhook
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "towline.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecretName }}}]
  {{- end }}
  rules:
    - host: {{ required "webhook.ingress.host is needed when the Ingress is enabled" .host | quote }}
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: towline-webhook, port: {name: http}}}}]
{{- end }}
{{- end }}
