# The least valid object of each built-in kind. None has any effect on the cluster.
Pod: &pod
  metadata: {labels: {app: sample}}
  spec: &containers {containers: [{name: app, image: "app:1"}]}
PodTemplate: {template: *pod}
Deployment: &workload
  spec: {replicas: 0, selector: {matchLabels: {app: sample}}, template: *pod}
ReplicaSet: *workload
StatefulSet: *workload
DaemonSet: {spec: {selector: {matchLabels: {app: sample}}, template: *pod}}
ReplicationController: {spec: {replicas: 0, template: *pod}}
ControllerRevision: {metadata: {name: revision}, revision: 1, data: {}}
Job: &job
  spec: {suspend: true, template: {spec: {<<: *containers, restartPolicy: Never}}}
CronJob: {spec: {schedule: "@daily", suspend: true, jobTemplate: *job}}
HorizontalPodAutoscaler: {spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}}}
PodDisruptionBudget: {spec: {maxUnavailable: 1}}
PriorityClass: {value: 1}
RuntimeClass: {handler: sample}

ConfigMap: {}
Secret: {}
ServiceAccount: {}
Namespace: {}
Node: {spec: {unschedulable: true}}
LimitRange: {}
ResourceQuota: {}
Lease: {}
v1/Event: {involvedObject: {namespace: default}}
events.k8s.io/v1/Event:
  {eventTime: "2020-01-01T00:00:00.000000Z", type: Normal, action: Try, reason: Sample, reportingController: example.com/a, reportingInstance: a, regarding: {namespace: default}}

Service: {metadata: {name: service}, spec: {ports: [{port: 80}]}}
Endpoints: {}
EndpointSlice: {addressType: IPv4}
Ingress: {spec: {defaultBackend: {service: {name: none, port: {number: 80}}}}}
IngressClass: {spec: {controller: example.com/a}}
NetworkPolicy: {spec: {podSelector: {}}}
IPAddress: {metadata: {name: 192.0.2.1}, spec: {parentRef: {group: example.com, resource: samples, name: a}}}
ServiceCIDR: {spec: {cidrs: [192.0.2.0/24]}}

PersistentVolume: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Mi}, hostPath: {path: /none}}}
PersistentVolumeClaim: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
StorageClass: {provisioner: example.com/a}
CSIDriver: {spec: {}}
CSINode: {spec: {drivers: []}}
CSIStorageCapacity: {storageClassName: none}
VolumeAttachment: {spec: {attacher: example.com, nodeName: none, source: {persistentVolumeName: none}}}
VolumeAttributesClass: {driverName: example.com, parameters: {a: b}}

DeviceClass: {spec: {}}
ResourceClaim: {spec: {}}
ResourceClaimTemplate: {spec: {spec: {}}}
ResourceSlice: {spec: {driver: example.com, allNodes: true, pool: {name: a, generation: 1, resourceSliceCount: 1}}}

Role: {}
ClusterRole: {}
RoleBinding: &binding
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: none}
ClusterRoleBinding: *binding
CertificateSigningRequest:
  spec:
    signerName: example.com/none
    usages: [client auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIS01ITUNBUUF3RVRFUE1BMEdBMVVFQXd3R2MyRnRjR3hsTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowRApBUWNEUWdBRTZYZWpoSzZnSW5XVHU4cm4yaEJJc3REZjVRRlBQVHI1SE84bVdQbDgzcDNpSFd5bEhsRFVkMnZRCjArMlI1YXdhNDBSMWRFQ0R0ME8zVy9rTXhCQlEvcUFBTUFvR0NDcUdTTTQ5QkFNQ0EwY0FNRVFDSUdLWjRSZG0KOUw0WWwvS1RvTExxYlRjZlVaQXlLdVFGY3d3U0puWGhtcXNyQWlCSjZqTFVva28rWjk5TnZuZ3dHNjZCWVV1SwpXQ2VQWGFRZGlaME5RQ2NkMnc9PQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K

MutatingWebhookConfiguration: {}
ValidatingWebhookConfiguration: {}
ValidatingAdmissionPolicy:
  spec:
    matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [none]}]}
    validations: [{expression: "true"}]
ValidatingAdmissionPolicyBinding: {spec: {policyName: none, validationActions: [Audit]}}
FlowSchema: {spec: {priorityLevelConfiguration: {name: none}}}
PriorityLevelConfiguration: {spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
APIService: {metadata: {name: v1.none.example.com}, spec: {group: none.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}
CustomResourceDefinition:
  metadata: {name: samples.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {kind: Sample, plural: samples}
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
