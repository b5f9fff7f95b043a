name: a delete is refused by name
given:
  request:
    oldObject: {apiVersion: v1, kind: Secret, metadata: {name: vetoed}}
expect:
  violations: [vetoed is vetoed]
---
name: a pardon is read from the object's namespace
given:
  request:
    object: {apiVersion: v1, kind: Secret, metadata: {name: vetoed, namespace: a}}
  objects: {apiVersion: v1, kind: ConfigMap, metadata: {name: pardons}, data: {vetoed: ""}}
expect:
  violations: []
---
name: only a ConfigMap may be stamped
given:
  request:
    object: {apiVersion: v1, kind: Secret, metadata: {name: stamped}}
expect:
  failure: it returned a changed Secret without `mutate` access
