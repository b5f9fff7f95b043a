apiVersion: test.pintle.dev/v1
kind: Echo
metadata:
  name: ordered
spec:
  objects:
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {colour: green}}
  children:
    - object: {apiVersion: v1, kind: Secret, metadata: {name: second}}
      after: [{kind: ConfigMap, name: first}]
      generate: [{key: password, length: 24}]
      removal: delete
  report: [children]
