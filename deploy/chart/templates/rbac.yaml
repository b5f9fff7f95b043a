# The same rights as `pintle install --host` prints.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pintle.metadata" . | nindent 2 }}
---
# It grows by the role that `pintle install` prints for each plugin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pintle
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {pintle.dev/aggregate-to-host: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pintle
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pintle}
subjects:
  - {kind: ServiceAccount, name: pintle, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pintle-host
  labels: {pintle.dev/aggregate-to-host: "true"}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [pintle-tenant]
    verbs: [impersonate]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [clusterplugins.pintle.dev, plugins.pintle.dev]
    verbs: [create, patch]
  - apiGroups: [pintle.dev]
    resources: [clusterplugins, plugins]
    verbs: [get, list, watch, patch]
  - apiGroups: [pintle.dev]
    resources: [clusterplugins/status, plugins/status]
    verbs: [patch]
{{- if .Values.admission.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pintle-admission
  labels: {pintle.dev/aggregate-to-host: "true"}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, create, patch, delete]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pintle
  namespace: {{ .Release.Namespace }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [pintle-webhook]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pintle
  namespace: {{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pintle}
subjects:
  - {kind: ServiceAccount, name: pintle, namespace: {{ .Release.Namespace }}}
