# It is the ConfigMap that changes, and the Deployment's generation shows that it restarts just once.
plugin: reloader
decorator: true
setup:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {LEVEL: info}}
parent:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: server, annotations: {reloader.pintle.dev/enabled: "true"}}
  spec:
    replicas: 0
    selector: {matchLabels: {app: server}}
    template:
      metadata: {labels: {app: server}}
      spec: {containers: [{name: server, image: "server:1", envFrom: [{configMapRef: {name: settings}}]}]}
update: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {LEVEL: debug}}
