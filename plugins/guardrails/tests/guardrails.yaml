name: a workload within the rules gets the default labels that it lacks
given:
  config:
    registries: [docker.io/library]
    requiredLimits: [memory]
    requiredLabels: [team, stage]
    defaultLabels: {stage: test, team: nobody}
  request:
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, labels: {team: shop}}
      spec:
        template:
          spec:
            containers: [{name: web, image: "nginx:1", resources: {limits: {memory: 64Mi}}}]
expect:
  violations: []
  mutated: {metadata: {labels: {stage: test, team: shop}}}
---
name: each rule that is broken is named
given:
  config: {registries: [registry.example.com], requiredLimits: [cpu], requiredLabels: [team]}
  request:
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: web, image: "nginx:1", securityContext: {privileged: true}}]
expect:
  violations:
  - "the container web asks for privileged: remove that"
  - "the container web has the image nginx:1: take it from registry.example.com"
  - "the container web has no limit for cpu: set resources.limits.cpu"
  - "the label team is missing: add it"
---
name: an update may leave an old violation, and may add none
given:
  request:
    oldObject:
      {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {hostPID: true}}}}
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec: {template: {spec: {hostPID: true, hostIPC: true}}}
expect:
  violations: ["hostIPC is not allowed: remove it"]
  warnings: ["hostPID is not allowed: remove it"]
---
name: a debug container needs an allowed image, but no limit, and its Pod no label
given:
  config: {registries: [registry.example.com], requiredLimits: [cpu], requiredLabels: [team], defaultLabels: {a: b}}
  request:
    subresource: ephemeralcontainers
    oldObject: {apiVersion: v1, kind: Pod, metadata: &made {name: web, ownerReferences: [
      {apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]}}
    object: {apiVersion: v1, kind: Pod, metadata: *made, spec: {ephemeralContainers: [{name: debug, image: busybox}]}}
expect:
  violations: ["the container debug has the image busybox: take it from registry.example.com"]
---
name: a limit of zero is none, and only a workload excuses a missing label
given:
  config: {requiredLimits: [memory], requiredLabels: [team]}
  request:
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a, uid: "1", controller: true}]}
      spec: {containers: [{name: web, resources: {limits: {memory: 0Gi}}}]}
expect:
  violations:
  - "the container web has no limit for memory: set resources.limits.memory"
  - "the label team is missing: add it"
---
name: a Pod without the label can be orphaned
given:
  config: {requiredLabels: [team]}
  request:
    oldObject: {apiVersion: v1, kind: Pod, metadata: {name: web, ownerReferences: [
      {apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]}}
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}}
expect:
  violations: []
  warnings: ["the label team is missing: add it"]
