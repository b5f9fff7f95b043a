name: a child comes after another, and gets a generated key
given:
  files: ../examples/ordered.yaml
expect:
  writes: [create ConfigMap/first, create Secret/second]
  conditions: {Ready: true}
  snapshot:
  - {apiVersion: v1, data: {colour: green}, kind: ConfigMap, metadata: {name: first}}
  - {apiVersion: v1, data: {password: "[generated]"}, kind: Secret, metadata: {name: second}}
steps:
- restart: true
  expect:
    writes: []
- config: {labels: {team: shop}}
  expect:
    objects:
      ConfigMap/first: {metadata: {labels: {team: shop}}}
- delete: parent
  expect:
    children: {}
---
name: a child is listed only from its time on
given:
  time: 2031-05-01T12:00:00Z
  parent:
    apiVersion: test.pintle.dev/v1
    kind: Echo
    metadata: {name: later}
    spec:
      children:
      - object: {apiVersion: v1, kind: ConfigMap, metadata: {name: late}}
        notBefore: 2031-05-01T13:00:00Z
expect: {children: {}, wake: 1h}
steps:
- advance: 59m
  expect: {children: {}, wake: 1m}
- advance: 1m
  expect: {children: {ConfigMap/late: ready}, wake: never}
---
name: a parent stays until its last Job is done
given:
  parent:
    apiVersion: test.pintle.dev/v1
    kind: FinalEcho
    metadata: {name: careful}
    spec:
      finalize:
        until: [{apiVersion: batch/v1, kind: Job, name: last}]
        objects:
        - apiVersion: batch/v1
          kind: Job
          metadata: {name: last}
          spec: {template: {spec: {restartPolicy: Never, containers: [{name: last, image: busybox}]}}}
steps:
- delete: parent
  expect:
    children: {Job/last: progressing}
    conditions: {Reconciling: {status: true}}
- ready: Job/last
  expect:
    objects: {parent: null, Job/last: null}
---
name: large integers pass to a child and to the status digit for digit
given:
  parent:
    apiVersion: test.pintle.dev/v1
    kind: Echo
    metadata: {name: numbers}
    spec:
      status: &numbers {numbers: [1000000, 9007199254740993, -9223372036854775808]}
      objects: [{apiVersion: example.com/v1, kind: Tally, metadata: {name: large}, spec: *numbers}]
expect:
  status: {numbers: [1000000, 9007199254740993, -9223372036854775808]}
  objects:
    Tally/large: {spec: {numbers: [1000000, 9007199254740993, -9223372036854775808]}}
