{{- $hub := dict "offlineDays" (int .Values.hub.offlineDays | toString) "proxy" .Values.hub.proxy "ca.crt" (b64dec .Values.hub.ca) }}
{{- range $key := list "server" "namespace" "cluster" "token" }}
{{- $_ := get $.Values.hub $key | required (printf "hub.%s is needed; `towline cluster add NAME` prints the whole command" $key) | set $hub $key }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {name: towline-hub, namespace: {{ quote .Release.Namespace }}}
stringData: {{ toJson $hub }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: towline-agent, namespace: {{ quote .Release.Namespace }}}
---
# A GitRepo that names no account deploys as the agent itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: towline-downstream-agent-{{ .Release.Namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: towline-agent, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: towline-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: towline-agent, app.kubernetes.io/version: {{ quote .Chart.AppVersion }}}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: towline-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: towline-agent}
      # The Secret is read at start.
      annotations: {towline.dev/hub-checksum: {{ toJson $hub | sha256sum | quote }}}
    spec:
      serviceAccountName: towline-agent
      enableServiceLinks: false
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" "imagePullSecrets" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: agent
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --hub-secret=towline-hub
            - --metrics-address=[::]:8081
            - --heartbeat-seconds={{ int .Values.heartbeatSeconds }}
            - --max-concurrent-helm={{ int .Values.maxConcurrentHelm }}
            - {{ printf "--limits=%s" (toJson .Values.limits) | quote }}
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: TOWLINE_LOG, value: {{ .Values.logLevel }}}
          ports: [{name: metrics, containerPort: 8081}]
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson .Values.resources }}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
