apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  greeting: {{ quote .Values.greeting }}
  cluster: {{ quote .Values.cluster }}
