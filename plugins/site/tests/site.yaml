name: a site is ready once its Deployment is, and new content changes only the ConfigMap
given:
  files: ../examples/hello.yaml
expect:
  children: {ConfigMap/hello: ready, Deployment/hello: progressing, Service/hello: ready}
  conditions: {Ready: false}
  snapshot:
  - apiVersion: v1
    data:
      index.html: |
        <h1>Hello from Pintle</h1>
    kind: ConfigMap
    metadata: {labels: {apps.pintle.dev/site: hello}, name: hello}
  - apiVersion: v1
    kind: Service
    metadata: {labels: {apps.pintle.dev/site: hello}, name: hello}
    spec: {clusterIP: None, ports: [{name: http, port: 80}], selector: {apps.pintle.dev/site: hello}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {labels: {apps.pintle.dev/site: hello}, name: hello}
    spec:
      replicas: 2
      selector: {matchLabels: {apps.pintle.dev/site: hello}}
      template:
        metadata: {labels: {apps.pintle.dev/site: hello}}
        spec:
          containers:
          - image: nginx:stable-alpine
            name: web
            ports: [{containerPort: 80, name: http}]
            volumeMounts: [{mountPath: /usr/share/nginx/html, name: page, readOnly: true}]
          volumes: [{configMap: {name: hello}, name: page}]
steps:
- ready: Deployment/hello
  expect:
    conditions: {Ready: true}
    writes: []
- edit: {spec: {content: Closed today}}
  expect:
    writes: [update ConfigMap/hello]
    objects:
      ConfigMap/hello: {data: {index.html: Closed today}}
- delete: parent
  expect:
    children: {}
---
name: a rollout that fails stalls the site, until another image works
given:
  parent: {apiVersion: apps.pintle.dev/v1alpha1, kind: Site, metadata: {name: web}, spec: {image: "nginx:typo"}}
steps:
- fail: {Deployment/web: the image cannot be pulled}
  expect:
    conditions: {Stalled: {status: true, reason: ChildFailed}}
- edit: {spec: {image: "nginx:1"}}
- ready: all
  expect:
    conditions: {Ready: true, Stalled: false}
