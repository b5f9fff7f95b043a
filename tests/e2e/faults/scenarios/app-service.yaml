# The update changes one ConfigMap, and swaps a ConfigMap and a Service for others.
plugin: app-service
clusterWide: true
parent:
  apiVersion: apps.pintle.dev/v1alpha1
  kind: AppService
  metadata: {name: store}
  spec:
    tenant: app-service
    workload: {template: {spec: {containers: [{name: store, image: "store:1"}]}}}
    configMaps: [{name: kept, data: {page: "1"}}, {name: dropped, data: {page: "1"}}]
    secrets: [{name: key, data: {token: made-up}}]
    services: [{name: old, ports: [{port: 80}]}]
update:
  spec:
    configMaps: [{name: kept, data: {page: "2"}}, {name: added, data: {page: "2"}}]
    services: [{name: new, ports: [{port: 80}]}]
ignored:
  # The log and its index tell what the host saw on the way: a refused write, or one more count of ready Pods.
  AppService/store: [/status/log, /status/warned, "/metadata/managedFields/*/fieldsV1/f:status/f:warned"]
