name: values flow from the Service into the Deployment
given:
  files: ../examples/guestbook.yaml
expect:
  children: {ConfigMap/guestbook-options: ready, Deployment/guestbook: progressing, Service/guestbook: ready}
  objects:
    Deployment/guestbook:
      spec:
        selector: {matchLabels: {app: guestbook}}
        template: {spec: {containers: [{ports: [{containerPort: 80}]}]}}
  conditions: {InProgress: true, Ready: false, Error: false}
steps:
- ready: all
  expect:
    conditions: {InProgress: false, Ready: true, Error: false}
    events: [BundleReady]
---
name: an object that leaves the spec stays for its delay
given:
  parent:
    apiVersion: smith.atlassian.com/v1
    kind: Bundle
    metadata: {name: notes}
    spec:
      resources:
      - &kept {name: kept, spec: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}}}
      - name: old
        spec:
          object:
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: old, annotations: {smith.atlassian.com/deletionDelay: 90s}}
steps:
- edit: {spec: {resources: [*kept]}}
  expect:
    status: {objectsToDelete: [{kind: ConfigMap, name: old}]}
    wake: 90s
- advance: 89s
  expect:
    writes: []
- advance: 1s
  expect:
    writes: [delete ConfigMap/old]
---
name: a cycle is an error, and nothing is created
given:
  parent:
    apiVersion: smith.atlassian.com/v1
    kind: Bundle
    metadata: {name: knot}
    spec:
      resources:
      - {name: a, dependsOn: [b], spec: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}}
      - {name: b, dependsOn: [a], spec: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}}
expect:
  children: {}
  conditions: {Error: {status: true, reason: TerminalError}}
