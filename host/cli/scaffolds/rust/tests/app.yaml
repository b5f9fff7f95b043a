name: an App is ready once its Deployment is
given:
  files: [../examples/hello.yaml]
expect:
  children: {Secret/hello: ready, Deployment/hello: progressing}
  objects:
    Deployment/hello: {spec: {replicas: 2}}
  conditions: {Ready: false}
steps:
- ready: Deployment/hello
  expect:
    conditions: {Ready: true}
- edit: {spec: {replicas: 3}}
  expect:
    writes: [update Deployment/hello]
