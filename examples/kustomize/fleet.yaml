# A kustomization, with an overlay for production. Changes made on the cluster are undone.
defaultNamespace: settings
correctDrift: {enabled: true}
kustomize: {dir: base}
targetCustomizations:
  - name: prod
    clusterSelector:
      matchLabels: {env: prod}
    kustomize: {dir: prod}
