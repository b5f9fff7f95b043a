# The update grows the volume, rotates the password and adds a migration. The deletion waits for a last backup.
plugin: postgres
parent:
  apiVersion: apps.pintle.dev/v1alpha1
  kind: Postgres
  metadata: {name: db}
  spec:
    storage: {size: 1Gi}
update:
  spec:
    storage: {size: 2Gi}
    password: {revision: 2}
    migrations: [{version: 1, sql: "CREATE TABLE notes (body text)"}]
namePrefixes: [db-last-backup-]
generated:
  Secret/db-admin: [/data/password]
  Secret/db-login: [/data/password-1, /data/password-2]
  Secret/db-tls: [/data/tls.crt, /data/tls.key]
  Secret/db-connection: [/data/password, /data/url, /data/ca.crt]
  # A pod template has a hash of its Secrets, on which the mark's hash and the Pod's revision depend.
  StatefulSet/db: &hashes
    - /spec/template/metadata/annotations/apps.pintle.dev~1secrets
    - /metadata/annotations/pintle.dev~1mark/hash
  Job/db-login-1: *hashes
  Job/db-login-2: *hashes
ignored:
  StatefulSet/db: [/status/currentRevision, /status/updateRevision]
