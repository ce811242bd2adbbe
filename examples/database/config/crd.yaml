apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: caches.cache.example.com
spec:
  group: cache.example.com
  names: {kind: Cache, plural: caches}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Synced")].reason'}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [image]
            x-kubernetes-validations:
            - rule: '!has(self.copySecretTo) || size(self.copySecretTo) == 0 || has(self.secretName)'
              message: copySecretTo needs secretName
            - rule: '!has(self.generatePassword) || !self.generatePassword || has(self.volume)'
              message: generatePassword needs volume
            properties:
              image: {type: string, minLength: 1}
              replicas: {type: integer, format: int32, minimum: 0, default: 1}
              config:
                description: Files for /etc/cache. An edit restarts the pods.
                type: object
                additionalProperties: {type: string}
              podLabels:
                description: Labels for the pods. They can't replace cache.example.com/name, which selects the pods.
                type: object
                additionalProperties: {type: string}
              maxUnavailable:
                description: If set, a PodDisruptionBudget allows this many pods to be evicted at once.
                type: integer
                format: int32
                minimum: 1
              secretName:
                description: A Secret in this namespace, whose keys become the pods' environment.
                type: string
                minLength: 1
              copySecretTo:
                description: Namespaces that get a copy of the Secret, under the name in status.secretCopyName.
                type: array
                maxItems: 100
                x-kubernetes-list-type: set
                items: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
              adopt:
                description: >-
                  Take over objects in this namespace that have a child's name and no other owner, such as children that
                  were restored from another namespace. They are then overwritten, and deleted with this Cache.
                type: boolean
              autoscaled:
                description: Use replicas only to create the StatefulSet, and then leave its size to an autoscaler.
                type: boolean
              volume:
                description: One PersistentVolumeClaim, which the pods and the migrations mount at /var/lib/cache.
                type: object
                required: [size]
                properties:
                  size:
                    description: A size with a unit, such as 10Gi. It can grow if the storage class allows that.
                    type: string
                    # One size that Go can't decode would stop the operator for every Cache.
                    pattern: '^[0-9]{1,9}(\.[0-9]{1,3})?([kMGTP]|[KMGTP]i)$'
                  storageClassName:
                    description: Used only when the claim is created.
                    type: string
                  accessMode:
                    description: Used only when the claim is created. Pods on several nodes need ReadWriteMany.
                    type: string
                    enum: [ReadWriteOnce, ReadWriteMany]
                    default: ReadWriteOnce
                  deletionPolicy:
                    description: >-
                      What happens to the claim and the generated password when the Cache is deleted. If the volume
                      is removed from the spec, both stay. A Cache of the same name gets back what was retained.
                    type: string
                    enum: [Retain, Delete]
                    default: Retain
              generatePassword:
                description: >-
                  Generate a password once, and give it to the pods as CACHE_PASSWORD. It is in the Secret that
                  status.passwordSecretName names.
                type: boolean
              migrationCommand:
                description: A command that must succeed in each new image, as a Job, before the pods get that image.
                type: array
                items: {type: string}
          status:
            type: object
            properties:
              secretCopyName: {type: string}
              passwordSecretName: {type: string}
              migratedImage: {type: string}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer, format: int64}
                    lastTransitionTime: {type: string, format: date-time}
