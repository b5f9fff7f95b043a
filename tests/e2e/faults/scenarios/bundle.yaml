# The update feeds a new value through a reference, and prunes an object once the Bundle is ready again.
plugin: bundle
parent:
  apiVersion: smith.atlassian.com/v1
  kind: Bundle
  metadata: {name: shop}
  spec:
    resources:
      - name: options
        spec: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: options}, data: {TITLE: Open}}}
      - name: key
        spec: {object: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: made-up}}}
      - name: address
        spec: {object: {apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 80}]}}}
      - &pods
        name: pods
        dependsOn: [options]
        references: [{name: port, resource: address, path: "spec.ports[0].port"}]
        spec:
          object:
            apiVersion: apps/v1
            kind: Deployment
            metadata: {name: shop}
            spec:
              replicas: 0
              selector: {matchLabels: {app: shop}}
              template:
                metadata: {labels: {app: shop}}
                spec:
                  containers:
                    - name: shop
                      image: "shop:1"
                      ports: [{containerPort: "!{port}"}]
                      envFrom: [{configMapRef: {name: options}}]
update:
  spec:
    resources:
      - name: options
        spec: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: options}, data: {TITLE: Closed}}}
      - name: address
        spec: {object: {apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 8080}]}}}
      - *pods
