name: a namespace gets its fences and rights, follows its size, and loses them with its label
given:
  files: ../examples/team-a.yaml
  config:
    sizes:
      small: {quota: {pods: 5}, defaultLimits: {memory: 128Mi}}
      large: {quota: {pods: 50}}
    pluginRoles: [view]
expect:
  children:
    LimitRange/tenant in team-a: ready
    NetworkPolicy/tenant in team-a: ready
    ResourceQuota/tenant in team-a: ready
    RoleBinding/tenant-members-edit in team-a: ready
    RoleBinding/tenant-members-pintle-author in team-a: ready
    RoleBinding/tenant-plugins-view in team-a: ready
    ServiceAccount/pintle-tenant in team-a: ready
  objects:
    ResourceQuota/tenant in team-a: {spec: {hard: {pods: 5}}}
    LimitRange/tenant in team-a: {spec: {limits: [{default: {memory: 128Mi}, min: {memory: "1"}}]}}
    NetworkPolicy/tenant in team-a: {spec: {policyTypes: [Ingress, Egress]}}
    RoleBinding/tenant-members-edit in team-a: {subjects: [{kind: Group, name: team-a}]}
steps:
- edit: {metadata: {labels: {tenant.pintle.dev/size: large}, annotations: {tenant.pintle.dev/groups: null}}}
  expect:
    objects:
      ResourceQuota/tenant in team-a: {spec: {hard: {pods: 50}}}
      RoleBinding/tenant-members-edit in team-a: null
- edit: {metadata: {labels: {tenant.pintle.dev/size: null}}}
  expect:
    children: {}
