apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crews.hooks.pintle.dev}
spec:
  group: hooks.pintle.dev
  scope: Namespaced
  names: {kind: Crew, plural: crews}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              pods: {type: integer}
              motto: {type: string}
              observedGeneration: {type: integer}
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: crew}
spec:
  generateSelector: true
  parentResource: {apiVersion: hooks.pintle.dev/v1, resource: crews}
  childResources:
  - {apiVersion: v1, resource: serviceaccounts}
  - {apiVersion: v1, resource: secrets, updateStrategy: {method: Recreate}}
  - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
  - apiVersion: v1
    resource: pods
    updateStrategy: {method: RollingRecreate, statusChecks: {conditions: [{type: Ready, status: "True"}]}}
  - apiVersion: apps/v1
    resource: deployments
    updateStrategy:
      method: RollingInPlace
      statusChecks: {conditions: [{type: Progressing, reason: NewReplicaSetAvailable}]}
  hooks:
    sync: {webhook: {url: "http://crew.hooks/sync"}}
    finalize: {webhook: {url: "http://crew.hooks/sync"}}
    customize: {webhook: {url: "http://crew.hooks/customize"}}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata: {name: badge}
spec:
  resources:
  - apiVersion: v1
    resource: services
    annotationSelector: {matchExpressions: [{key: badge, operator: Exists}]}
  attachments:
  - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
  resyncPeriodSeconds: 1
  hooks:
    sync: {webhook: {url: "http://badge.hooks/badge"}}
    finalize: {webhook: {url: "http://badge.hooks/badge"}}
