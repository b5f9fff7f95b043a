apiVersion: smith.atlassian.com/v1
kind: Bundle
metadata:
  name: guestbook
spec:
  resources:
    - name: options
      spec:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: guestbook-options}
          data: {TITLE: Sign here}
    - name: address
      spec:
        object:
          apiVersion: v1
          kind: Service
          metadata: {name: guestbook}
          spec:
            selector: {app: guestbook}
            ports: [{name: http, port: 80}]
    - name: pods
      dependsOn: [options]
      references:
        - {name: selector, resource: address, path: spec.selector}
        - {name: http, resource: address, path: 'spec.ports[?(@.name=="http")].port'}
      spec:
        object:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: guestbook}
          spec:
            selector: {matchLabels: "!{selector}"}
            template:
              metadata: {labels: "!{selector}"}
              spec:
                containers:
                  - name: guestbook
                    image: nginx:stable-alpine
                    ports: [{containerPort: "!{http}"}]
                    envFrom: [{configMapRef: {name: guestbook-options}}]
