apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  index.html: {{ .Values.content | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  clusterIP: None
  selector:
    apps.pintle.dev/site: {{ .Release.Name }}
  ports:
  - {name: http, port: 80}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      apps.pintle.dev/site: {{ .Release.Name }}
  template:
    metadata:
      labels:
        apps.pintle.dev/site: {{ .Release.Name }}
    spec:
      containers:
      - name: web
        image: nginx:1
        ports:
        - {name: http, containerPort: 80}
        volumeMounts:
        - {name: page, mountPath: /usr/share/nginx/html, readOnly: true}
      volumes:
      - name: page
        configMap:
          name: {{ .Release.Name }}
