# It adopts a Deployment, drops a child on the update, and finalizes in stages.
plugin: registry
setup:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: legacy, labels: {app: schemas}}
    spec:
      replicas: 0
      selector: {matchLabels: {app: schemas}}
      template:
        metadata: {labels: {app: schemas}}
        spec: {containers: [{name: registry, image: "registry:1"}]}
parent:
  apiVersion: registry.apicur.io/v1
  kind: ApicurioRegistry
  metadata: {name: schemas}
  spec:
    configuration: {persistence: mem}
    deployment: {replicas: 0}
update:
  spec:
    configuration: {logLevel: DEBUG}
    deployment: {host: schemas.example.com, managedResources: {disablePodDisruptionBudget: true}}
