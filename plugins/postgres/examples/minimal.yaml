# A database `app` on 10 GiB. Its URL is in the Secret notes-db-connection.
apiVersion: apps.pintle.dev/v1alpha1
kind: Postgres
metadata:
  name: notes-db
spec: {}
