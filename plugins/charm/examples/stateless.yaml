# A Deployment with a configuration file, a Service and an Ingress.
apiVersion: apps.pintle.dev/v1alpha1
kind: CharmApplication
metadata:
  name: status-page
spec:
  scale: 2
  constraints: {mem: 128, cpuPower: 200}
  config:
    externalHostname: status.example.com
  podSpec: |
    containers:
    - name: nginx
      image: nginx:stable-alpine
      ports:
      - {name: http, containerPort: 80}
      readinessProbe:
        httpGet: {path: /, port: http}
      files:
      - name: server
        mountPath: /etc/nginx/conf.d
        files:
          default.conf: |
            server { return 200 "All systems are up.\n"; }
