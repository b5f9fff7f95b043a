# Every write mode, with order, adoption, a generated key, a child in another namespace, and `finalize`.
plugin: echo
clusterWide: true
namespaces: {echo-far: {}}
setup:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: adopted}, data: {kept: "1", dropped: "1"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, data: {theirs: "1"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: present}, data: {theirs: "1"}}
  # No controller serves it, so its status is free to be patched.
  - apiVersion: v1
    kind: Service
    metadata: {name: reported}
    spec: {type: ExternalName, externalName: example.com}
parent:
  apiVersion: test.pintle.dev/v1
  kind: FinalEcho
  metadata: {name: all}
  spec:
    report: [children]
    events: [{reason: Served, message: The children have changed}]
    children:
      - object: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {user: first}}
        generate: [{key: password}]
        removal: delete
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: echo-far}, data: {value: "1"}}
        after: [{kind: Secret, name: key}]
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: replaced}, immutable: true, data: {value: "1"}}
        write: replace
        after: [{kind: ConfigMap, name: far, namespace: echo-far}]
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: adopted}, data: {kept: "1", dropped: "1"}}
        adopt: true
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: ensured}, data: {value: "1"}}
        write: ensure
        removal: retain
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: present}, data: {ours: "1"}}
        write: ensure
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, data: {ours: "1"}}
        write: patch
      - object:
          apiVersion: v1
          kind: Service
          metadata: {name: reported}
          status: {conditions: [{type: Seen, status: "True", reason: First, message: "", lastTransitionTime: "2030-01-01T00:00:00Z"}]}
        write: patch-status
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {value: "1"}}
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: removed}}
      - object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: pruned}}
    finalize:
      children:
        - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: backup}, data: {value: last}}
          removal: retain
        - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}}
          write: remove
          after: [{kind: ConfigMap, name: backup}]
      until: [{kind: ConfigMap, name: backup}, {kind: ConfigMap, name: kept}]
update:
  spec:
    children:
      - object: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {user: second}}
        generate: [{key: password}, {key: token}]
        removal: delete
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: echo-far}, data: {value: "2"}}
        after: [{kind: Secret, name: key}]
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: replaced}, immutable: true, data: {value: "2"}}
        write: replace
        after: [{kind: ConfigMap, name: far, namespace: echo-far}]
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: adopted}, data: {kept: "2"}}
        adopt: true
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: ensured}, data: {value: "2"}}
        write: ensure
        removal: retain
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, data: {ours: "2"}}
        write: patch
      - object:
          apiVersion: v1
          kind: Service
          metadata: {name: reported}
          status: {conditions: [{type: Seen, status: "True", reason: Second, message: "", lastTransitionTime: "2030-01-01T00:00:00Z"}]}
        write: patch-status
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {value: "2"}}
        write: keep
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: removed}}
        write: remove
        after: [{kind: ConfigMap, name: replaced}]
      - object: {apiVersion: v1, kind: Service, metadata: {name: added}, spec: {ports: [{port: 80}]}}
        after: [{kind: ConfigMap, name: adopted}]
generated:
  Secret/key: [/data/password, /data/token]
