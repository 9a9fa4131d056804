# A Helm release with values for each cluster, which goes to the canaries first.
defaultNamespace: greeter
helm:
  releaseName: greeter
  values:
    cluster: ${ .ClusterName | quote }
targetCustomizations:
  - name: prod
    clusterSelector:
      matchLabels: {env: prod}
    helm:
      values: {greeting: Good day}
rolloutStrategy:
  partitions:
    - name: canary
      clusterSelector:
        matchLabels: {canary: "true"}
