plugin: site
parent:
  apiVersion: apps.pintle.dev/v1alpha1
  kind: Site
  metadata: {name: web}
  spec: {image: "nginx:1", replicas: 1, content: Hello}
update:
  spec: {image: "nginx:2", content: Goodbye}
