# A database with a schema, and two weeks of nightly backups.
apiVersion: apps.pintle.dev/v1alpha1
kind: Postgres
metadata:
  name: shop-db
spec:
  database: shop
  storage:
    size: 20Gi
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 1Gi}
  backup:
    time: "02:30"
    keep: 14
    storage:
      size: 50Gi
  migrations:
    - version: 1
      sql: |
        CREATE TABLE orders (
          id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
          item text NOT NULL
        );
    - version: 2
      sql: |
        ALTER TABLE orders ADD placed_at timestamptz NOT NULL DEFAULT now();
        CREATE INDEX ON orders (placed_at);
