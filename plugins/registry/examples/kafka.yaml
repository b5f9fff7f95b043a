# A read-only console over Kafka, with a smaller server and no Ingress.
apiVersion: registry.apicur.io/v1
kind: ApicurioRegistry
metadata:
  name: events
spec:
  configuration:
    persistence: kafkasql
    kafkasql:
      bootstrapServers: broker:9092
    ui:
      readOnly: true
  deployment:
    managedResources:
      disableIngress: true
    podTemplateSpecPreview:
      spec:
        containers:
        - name: registry
          resources:
            requests: {cpu: 250m, memory: 384Mi}
