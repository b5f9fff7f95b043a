# The update changes one copy, takes one back and makes a third.
plugin: replicator
clusterWide: true
decorator: true
namespaces:
  replicator-a: {labels: {copy: a}, annotations: {replicator.pintle.dev/accept-from: replicator}}
  replicator-b: {labels: {copy: b}, annotations: {replicator.pintle.dev/accept-from: replicator}}
  replicator-c: {labels: {copy: c}, annotations: {replicator.pintle.dev/accept-from: replicator}}
parent:
  apiVersion: v1
  kind: Secret
  metadata: {name: login, annotations: {replicator.pintle.dev/to: "copy in (a,b)"}}
  data: {user: Zmlyc3Q=}
update:
  metadata: {annotations: {replicator.pintle.dev/to: "copy in (b,c)"}}
  data: {user: c2Vjb25k}
