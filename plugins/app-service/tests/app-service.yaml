name: an upgrade times out at its deadline, and a late rollout still succeeds
given:
  files: ../examples/storefront.yaml
expect:
  children:
    ConfigMap/storefront-settings in bakery: ready
    Deployment/storefront in bakery: progressing
    Ingress/storefront in bakery: ready
    Namespace/bakery: ready
    Secret/storefront-keys in bakery: ready
    Service/storefront in bakery: ready
  status: {phase: Upgrading, timeoutSeconds: 180}
  events: [UpgradeStarted]
  wake: 3m
steps:
- advance: 179s
  expect:
    status: {phase: Upgrading}
- advance: 1s
  expect:
    status: {phase: TimedOut}
    events: [UpgradeTimedOut]
- ready: Deployment/storefront in bakery
  expect:
    status: {phase: Succeeded, readyReplicas: 2}
    conditions: {Ready: true}
    wake: never
---
name: a StatefulSet gets a headless Service, and the tenant's namespace outlives it
given:
  files: ../examples/baskets.yaml
  config: {baseTimeoutSeconds: 10}
  autoReady: true
expect:
  objects:
    Service/baskets-headless in bakery: {spec: {clusterIP: None}}
  status: {phase: Succeeded, timeoutSeconds: 20}
steps:
- delete: parent
  expect:
    children: {Namespace/bakery: retained}
