resources: [../base]
patches:
  - target: {name: settings}
    patch: |
      - {op: replace, path: /data/logLevel, value: warn}
