apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: {tenant.pintle.dev/size: small}
  annotations: {tenant.pintle.dev/groups: team-a}
