# A Deployment with its settings, a key, a Service and an Ingress. The namespace `bakery` is made for it.
apiVersion: apps.pintle.dev/v1alpha1
kind: AppService
metadata:
  name: storefront
spec:
  tenant: bakery
  replicas: 2
  workload:
    template:
      spec:
        containers:
          - name: web
            image: nginx:stable-alpine
            envFrom:
              - configMapRef: {name: storefront-settings}
              - secretRef: {name: storefront-keys}
            readinessProbe:
              httpGet: {path: /, port: 80}
              initialDelaySeconds: 5
  configMaps:
    - name: storefront-settings
      data: {OPENS_AT: "06:30"}
  secrets:
    - name: storefront-keys
      data: {TILL_KEY: change-me}
  services:
    - name: storefront
      ports: [{name: http, port: 80}]
  ingresses:
    - name: storefront
      spec:
        defaultBackend:
          service: {name: storefront, port: {name: http}}
