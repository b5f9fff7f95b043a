name: an update stops every Pod before a file changes
given:
  files: ../examples/dashboard.yaml
  autoReady: true
expect:
  objects:
    ConfigMap/dashboard-config:
      data: {theme.js: 'module.exports = {"colours":{"accent":"teal","page":"white"}}'}
  status: {state: Running}
steps:
- apply:
    apiVersion: v1
    kind: Pod
    metadata: {name: running, labels: {apps.pintle.dev/microservice: dashboard}}
    spec: {containers: [{name: dashboard, image: "nginx:stable-alpine"}]}
- patch:
    ConfigMap/dashboard-overrides: {data: {theme.js: '{"colours": {"accent": "red"}}'}}
  expect:
    writes: [update Deployment/dashboard]
    objects:
      Deployment/dashboard: {spec: {replicas: 0}}
    status: {state: Updating, updateState: WaitingForPodsRemoval}
    events: [UpdateStarted]
- delete: Pod/running
  expect:
    writes: [update ConfigMap/dashboard-config, update Deployment/dashboard]
    status: {state: Running, updateState: None}
    events: [UpdateFinished]
---
name: a service is created once the one that it waits for is ready
given:
  files: ../examples/ordered.yaml
  parent: Microservice/gateway
expect:
  objects: {Deployment/gateway: null}
  conditions: {Ready: {status: false, reason: Blocked}}
steps:
- ready: Deployment/accounts
  expect:
    children: {ConfigMap/gateway-config: ready, Deployment/gateway: progressing, Service/gateway: ready}
