# A StatefulSet with a volume, for the same tenant as `storefront`.
apiVersion: apps.pintle.dev/v1alpha1
kind: AppService
metadata:
  name: baskets
spec:
  tenant: bakery
  workload:
    kind: StatefulSet
    template:
      spec:
        containers:
          - name: store
            image: valkey/valkey:8-alpine
            volumeMounts: [{name: state, mountPath: /data}]
    volumeClaimTemplates:
      - metadata: {name: state}
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 256Mi}
  services:
    - name: baskets
      ports: [{port: 6379}]
