image:
  repository: towline
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# `towline cluster add NAME` prints the first five.
hub:
  server: ""
  # Base64 of the PEM certificates of the hub's CA. Default: the public ones.
  ca: ""
  namespace: ""
  cluster: ""
  # Used once: the agent trades it for a credential of its own.
  token: ""
  # How long the agent may be cut off and still get back in by itself.
  offlineDays: 90
  # An HTTP proxy on the way to the hub.
  proxy: ""

replicas: 1
# After three missed heartbeats the hub calls the cluster unreachable.
heartbeatSeconds: 15
maxConcurrentHelm: 4
# The keys of the hub chart's limits. They bound what a chart may render here.
limits: {}
logLevel: info
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 2Gi}
nodeSelector: {}
tolerations: []
priorityClassName: ""
