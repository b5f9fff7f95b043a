name: a copy goes only where both sides agree, follows its source, and goes with it
given:
  files: ../examples/shared-login.yaml
  objects:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: trial, labels: {stage: test}, annotations: {replicator.pintle.dev/accept-from: default}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: wary, labels: {stage: test}}}
expect:
  children: {Secret/shared-login in trial: ready}
  objects:
    Secret/shared-login in trial: {type: kubernetes.io/basic-auth, stringData: {password: change-me}}
steps:
- edit: {stringData: {password: changed}}
  expect:
    objects:
      Secret/shared-login in trial: {stringData: {password: changed}}
- patch:
    Namespace/wary: {metadata: {annotations: {replicator.pintle.dev/accept-from: default/shared-login}}}
    Namespace/trial: {metadata: {labels: {stage: null}}}
  expect:
    writes: [create Secret/shared-login in wary, delete Secret/shared-login in trial]
- delete: parent
  expect:
    children: {}
    objects: {parent: null}
