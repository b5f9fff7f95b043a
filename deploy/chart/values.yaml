image:
  # Required: where you have pushed what deploy/Containerfile builds.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2
# With 1, one replica works and the others stand by.
shards: 1
workers: 16
logLevel: info
# More flags of `pintle run`, such as --tenant-cpu=20.
extraArgs: []
extraEnv: []

# Use "[::]" in a cluster with IPv6 alone.
listenAddress: 0.0.0.0
# For probes and metrics, and for `pintle explain`, `logs` and `record`.
port: 8080

admission:
  # Without it, policies review only the children of plugins, and the host gets no right to webhooks.
  enabled: true
  port: 9443
  # A TLS Secret in this namespace. By default the host makes and rotates its own certificates.
  secret: ""
  # How long a stopping replica goes on answering, while the Service stops sending to it.
  shutdownDelay: 5s

cache:
  # Keeps compiled plugins, so that a restart need not compile them again.
  enabled: true
  # Any source of a volume. Do not share it with other workloads: the host runs what it finds there.
  # By default an emptyDir.
  volume: {}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  # A compiler may take 1Gi for a while, and a tenant's can run beside an administrator's.
  limits: {memory: 3Gi}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Both need the CRDs of the Prometheus Operator.
monitoring:
  podMonitor: false
  rules: false
  labels: {}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
