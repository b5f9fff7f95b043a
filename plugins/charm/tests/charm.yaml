name: an application waits for its pod spec, runs, and stops
given:
  parent: {apiVersion: apps.pintle.dev/v1alpha1, kind: CharmApplication, metadata: {name: wiki}, spec: {}}
expect:
  children: {}
  status: {phase: Waiting}
steps:
- edit:
    spec:
      podSpec: |
        containers:
        - {name: wiki, image: "wiki:1", ports: [{containerPort: 80}]}
  expect:
    children: {Deployment/wiki: progressing, Service/wiki: ready}
    status: {phase: Provisioning}
- ready: all
  expect:
    status: {phase: Active}
    conditions: {Ready: true}
- edit: {spec: {scale: 0}}
  expect:
    writes: [update Deployment/wiki]
    objects:
      Deployment/wiki: {spec: {replicas: 0}}
    status: {phase: Stopped}
---
name: filesystems make a StatefulSet
given:
  files: ../examples/stateful.yaml
  autoReady: true
expect:
  children: {Service/counters: ready, Service/counters-endpoints: ready, StatefulSet/counters: ready}
  objects:
    StatefulSet/counters: {spec: {volumeClaimTemplates: [{spec: {resources: {requests: {storage: 2048Mi}}}}]}}
---
name: a bad pod spec leaves the children as they are
given:
  files: ../examples/stateless.yaml
  autoReady: true
expect:
  children:
    ConfigMap/status-page-server-config: ready
    Deployment/status-page: ready
    Ingress/status-page: ready
    Service/status-page: ready
steps:
- edit: {spec: {podSpec: "containerz: []"}}
  expect:
    writes: []
    status: {phase: Error}
