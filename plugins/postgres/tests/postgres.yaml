name: the connection Secret appears once its login works, and migrations run in turn
given:
  files: ../examples/shop.yaml
expect:
  children:
    ConfigMap/shop-db-scripts: ready
    CronJob/shop-db-backup: waiting
    Job/shop-db-login-1: waiting
    Job/shop-db-migrate-1: waiting
    Job/shop-db-migrate-2: waiting
    PersistentVolumeClaim/data-shop-db-0: ready
    PersistentVolumeClaim/shop-db-backups: ready
    Secret/shop-db-admin: ready
    Secret/shop-db-connection: waiting
    Secret/shop-db-login: ready
    Secret/shop-db-tls: ready
    Service/shop-db: ready
    StatefulSet/shop-db: progressing
  objects: {Secret/shop-db-connection: null}
steps:
- ready: all
  expect:
    writes: [create Job/shop-db-login-1]
- ready: all
  expect:
    writes: [create Secret/shop-db-connection, create Job/shop-db-migrate-1, create CronJob/shop-db-backup]
    objects:
      Secret/shop-db-connection: {stringData: {username: shop_1}}
- ready: all
- ready: all
  expect:
    status: {schemaVersion: 2}
    conditions: {Ready: true}
---
name: a deletion takes a last backup first, and keeps the data and the passwords
given:
  files: ../examples/minimal.yaml
  autoReady: true
expect:
  conditions: {Ready: true}
steps:
- delete: parent
  expect:
    writes:
    - create Job/notes-db-last-backup-af4660cd
    - delete CronJob/notes-db-backup
    - delete Job/notes-db-last-backup-af4660cd
    - delete Secret/notes-db-connection
    - delete Job/notes-db-login-1
    - delete StatefulSet/notes-db
    - delete ConfigMap/notes-db-scripts
    - delete Service/notes-db
    children:
      PersistentVolumeClaim/data-notes-db-0: retained
      PersistentVolumeClaim/notes-db-backups: retained
      Secret/notes-db-admin: retained
      Secret/notes-db-login: retained
      Secret/notes-db-tls: retained
---
name: the certificate is renewed 30 days before it ends
given:
  files: ../examples/minimal.yaml
  autoReady: true
expect:
  status: {certificateExpiresAt: "2039-12-30T00:00:00Z", password: {publishedAt: "2030-01-01T00:00:00Z", revision: 1}}
  wake: 3620d
steps:
- advance: 3630d
  expect:
    writes: [update Secret/notes-db-tls, update StatefulSet/notes-db, update Secret/notes-db-connection]
