# For trying things out: the data goes with the Pod.
apiVersion: registry.apicur.io/v1
kind: ApicurioRegistry
metadata:
  name: scratch
spec:
  configuration:
    persistence: mem
