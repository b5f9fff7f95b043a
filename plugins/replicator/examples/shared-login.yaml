# Goes to each namespace that is labelled stage=test and accepts Secrets from this one.
apiVersion: v1
kind: Secret
metadata:
  name: shared-login
  annotations:
    replicator.pintle.dev/to: stage=test
type: kubernetes.io/basic-auth
data:
  username: dGVzdGVy
  password: Y2hhbmdlLW1l
