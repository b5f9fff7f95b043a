apiVersion: v1
kind: ConfigMap
metadata:
  name: reloaded
data:
  LOG_LEVEL: info
---
apiVersion: v1
kind: Secret
metadata:
  name: reloaded
data:
  token: Y2hhbmdlLW1l
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reloaded
  annotations:
    reloader.pintle.dev/enabled: "true"
spec:
  selector:
    matchLabels: {app: reloaded}
  template:
    metadata:
      labels: {app: reloaded}
    spec:
      containers:
        - name: server
          image: nginx:stable-alpine
          envFrom: [{configMapRef: {name: reloaded}}]
          volumeMounts: [{name: token, mountPath: /etc/token}]
      volumes: [{name: token, secret: {secretName: reloaded}}]
