{{- if .Values.admission.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "pintle.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "pintle.selector" . | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission}
{{- end }}
