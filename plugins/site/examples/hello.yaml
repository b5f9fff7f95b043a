apiVersion: apps.pintle.dev/v1alpha1
kind: Site
metadata:
  name: hello
spec:
  image: nginx:stable-alpine
  replicas: 2
  content: |
    <h1>Hello from Pintle</h1>
