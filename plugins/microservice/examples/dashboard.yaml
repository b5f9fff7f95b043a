# A service with two generated files, one of which an administrator overrides.
apiVersion: v1
kind: ConfigMap
metadata:
  name: dashboard-overrides
data:
  theme.js: '{"colours": {"accent": "teal"}}'
---
apiVersion: apps.pintle.dev/v1alpha1
kind: Microservice
metadata:
  name: dashboard
spec:
  image: nginx:stable-alpine
  instanceCount: 2
  configOverrides:
    name: dashboard-overrides
  config:
    backends.json:
      content:
        metrics: http://metrics.monitoring.svc
    theme.js:
      format: js
      content:
        colours: {accent: blue, page: white}
