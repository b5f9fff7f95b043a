apiVersion: v2
name: pintle
description: Runs Kubernetes controllers as WebAssembly components.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
