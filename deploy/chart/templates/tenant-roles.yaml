# To hand to tenants. None is bound to anyone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pintle-viewer
rules:
  - apiGroups: [pintle.dev]
    resources: [plugins]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pintle-author
rules:
  - apiGroups: [pintle.dev]
    resources: [plugins]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pintle-asker
  namespace: {{ .Release.Namespace }}
rules:
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
