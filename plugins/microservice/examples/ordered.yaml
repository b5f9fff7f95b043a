# `gateway` is created once `accounts` is ready. Its updates wait until `updatesAllowed` is true.
apiVersion: apps.pintle.dev/v1alpha1
kind: Microservice
metadata:
  name: gateway
spec:
  image: nginx:stable-alpine
  waitFor: [accounts]
  updatesAllowed: false
---
apiVersion: apps.pintle.dev/v1alpha1
kind: Microservice
metadata:
  name: accounts
spec:
  image: busybox:stable
  command: [httpd, -f, -p, "8080", -h, /config]
  port: 8080
  generateToken: true
