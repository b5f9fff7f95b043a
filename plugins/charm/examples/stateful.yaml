# A StatefulSet whose volume outlives the application.
apiVersion: apps.pintle.dev/v1alpha1
kind: CharmApplication
metadata:
  name: counters
spec:
  tags: {tier: storage}
  filesystems:
  - {name: journal, size: 2048, mountPath: /data}
  podSpec: |
    containers:
    - name: valkey
      image: valkey/valkey:8-alpine
      args: [--appendonly, "yes"]
      ports:
      - containerPort: 6379
      config:
        TZ: UTC
