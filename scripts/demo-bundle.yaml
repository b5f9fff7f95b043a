# For scripts/demo. The simulated kubelet crashes an image that is tagged `fail`.
apiVersion: smith.atlassian.com/v1
kind: Bundle
metadata:
  name: shop
spec:
  resources:
  - name: settings
    spec:
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: shop}
        data: {CURRENCY: EUR}
  - name: server
    dependsOn: [settings]
    spec:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: shop}
        spec:
          selector: {matchLabels: {app: shop}}
          template:
            metadata: {labels: {app: shop}}
            spec:
              containers:
              - {name: shop, image: "shop:fail", envFrom: [{configMapRef: {name: shop}}]}
  - name: entrance
    dependsOn: [server]
    spec:
      object:
        apiVersion: v1
        kind: Service
        metadata: {name: shop}
        spec:
          selector: {app: shop}
          ports: [{port: 80}]
