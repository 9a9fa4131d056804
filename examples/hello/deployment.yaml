apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: hello
          # The local cluster's busybox. Elsewhere, use busybox:1.37.
          image: towline.test/busybox:1
          command: [sh, -c, 'echo "$GREETING" > /www/index.html && exec httpd -f -p 8080 -h /www']
          env:
            - name: GREETING
              value: "Hello"
          volumeMounts: [{name: www, mountPath: /www}]
      volumes: [{name: www, emptyDir: {}}]
