# The update swaps the Deployment for a StatefulSet, and drops the Ingress.
plugin: charm
parent:
  apiVersion: apps.pintle.dev/v1alpha1
  kind: CharmApplication
  metadata: {name: wiki}
  spec:
    config: {externalHostname: wiki.example.com}
    podSpec: |
      containers:
      - name: wiki
        imageDetails: {imagePath: "registry.example.com/wiki:1", username: reader, password: made-up}
        ports: [{name: http, containerPort: 80}]
        files: [{name: settings, mountPath: /etc/wiki, files: {wiki.conf: "title = Notes"}}]
update:
  spec:
    config: {externalHostname: null}
    filesystems: [{name: pages, size: 1024}]
ignored:
  # Kubernetes names a Deployment's Pods, and gives every Pod and Service its address.
  CharmApplication/wiki: [/status/units/*/name, /status/units/*/address, /status/service/addresses/*/value]
