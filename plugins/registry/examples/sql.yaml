# Two servers over PostgreSQL. The password comes from a Secret.
apiVersion: v1
kind: Secret
metadata:
  name: schemas-database
stringData:
  password: replace-me
---
apiVersion: registry.apicur.io/v1
kind: ApicurioRegistry
metadata:
  name: schemas
spec:
  configuration:
    persistence: sql
    sql:
      dataSource:
        url: jdbc:postgresql://database:5432/schemas
        userName: schemas
    env:
    - name: REGISTRY_DATASOURCE_PASSWORD
      valueFrom:
        secretKeyRef: {name: schemas-database, key: password}
  deployment:
    replicas: 2
    host: schemas.example.com
