{{- define "pintle.selector" -}}
app.kubernetes.io/name: pintle
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* The names are fixed, since what `pintle install` prints refers to them. */}}
{{- define "pintle.metadata" -}}
name: pintle
namespace: {{ .Release.Namespace }}
labels:
  {{- include "pintle.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}
