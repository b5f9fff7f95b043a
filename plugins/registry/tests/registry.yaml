name: a registry over SQL gets its five children, and loses the Ingress on request
given:
  files: ../examples/sql.yaml
  config: {version: 2.6.5.Final}
expect:
  objects:
    Deployment/schemas-deployment:
      spec:
        replicas: 2
        template: {spec: {containers: [{image: "quay.io/apicurio/apicurio-registry-sql:2.6.5.Final"}]}}
  conditions: {Ready: {status: false, reason: Reconciling}}
steps:
- ready: all
- ready: all
  expect:
    children:
      Deployment/schemas-deployment: ready
      Ingress/schemas-ingress: ready
      NetworkPolicy/schemas-networkpolicy: ready
      PodDisruptionBudget/schemas-pdb: ready
      Service/schemas-service: ready
    status: {info: {host: schemas.example.com}}
    conditions: {Ready: {status: true, reason: Reconciled}}
- edit: {spec: {deployment: {managedResources: {disableIngress: true}}}}
  expect:
    objects: {Ingress/schemas-ingress: null}
---
name: an invalid spec changes no child
given:
  files: ../examples/in-memory.yaml
  autoReady: true
steps:
- edit: {spec: {configuration: {persistence: sql}}}
  expect:
    writes: []
    conditions: {ConfigurationError: {status: true, reason: MissingRequiredOption}}
---
name: a running Deployment is taken over
given:
  files: ../examples/kafka.yaml
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: legacy, labels: {app: events}}
    spec:
      selector: {matchLabels: {app: events}}
      template:
        metadata: {labels: {app: events}}
        spec: {containers: [{name: registry, image: "registry:old"}]}
expect:
  objects:
    Deployment/events-deployment: null
    Deployment/legacy: {metadata: {ownerReferences: [{kind: ApicurioRegistry, name: events}]}}
