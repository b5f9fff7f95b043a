apiVersion: PLUGIN_NAME.example.com/v1
kind: App
metadata:
  name: hello
spec:
  image: nginx:stable-alpine
  replicas: 2
