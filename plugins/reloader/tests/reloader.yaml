name: the Pods restart when data changes, and not when a source is relabelled or deleted
given:
  files: ../examples/reloaded.yaml
expect:
  objects:
    parent: &untouched {spec: {template: {metadata: {annotations: null}}}}
  events: []
steps:
- restart: true
  patch:
    ConfigMap/reloaded: {metadata: {labels: {team: shop}}}
  delete: Secret/reloaded
  expect:
    objects: {parent: *untouched}
    events: []
- patch:
    ConfigMap/reloaded: {data: {LOG_LEVEL: debug}}
  expect:
    objects:
      parent: {spec: {template: {metadata: {annotations: {}}}}}
    events: [Restarted]
