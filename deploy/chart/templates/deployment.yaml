apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pintle.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "pintle.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "pintle.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: pintle
      # Time for a request that hangs, and for admission to drain.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pintle
          image: "{{ required "set image.repository to where you have pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --identity=$(POD_NAME)
            - "--listen={{ .Values.listenAddress }}:{{ .Values.port }}"
            - --log-format=json
            - --shards={{ .Values.shards }}
            - --workers={{ .Values.workers }}
            {{- with .Values.admission }}
            {{- if .enabled }}
            - "--webhook-listen={{ $.Values.listenAddress }}:{{ .port }}"
            - --webhook-service=pintle
            - --shutdown-delay={{ .shutdownDelay }}
            {{- with .secret }}
            - --webhook-secret={{ . }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: RUST_LOG
              value: {{ quote .Values.logLevel }}
            {{- if .Values.cache.enabled }}
            - name: PINTLE_CACHE_DIR
              value: /var/cache/pintle
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
            {{- if .Values.admission.enabled }}
            - {name: admission, containerPort: {{ .Values.admission.port }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if .Values.cache.enabled }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/pintle}
      volumes:
        - name: cache
          {{- .Values.cache.volume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
          {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "pintle.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
