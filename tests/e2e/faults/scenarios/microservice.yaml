# The update stops the old Pod before it writes the new files and starts the new one.
plugin: microservice
setup:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: overrides}, data: {app.json: '{"colour": "teal"}'}}
parent:
  apiVersion: apps.pintle.dev/v1alpha1
  kind: Microservice
  metadata: {name: console}
  spec:
    image: "console:1"
    generateToken: true
    configOverrides: {name: overrides}
    config: {app.json: {content: {colour: blue, page: 1}}}
update:
  spec:
    image: "console:2"
    config: {app.json: {content: {page: 2}}}
generated:
  Secret/console-token: [/data/token]
