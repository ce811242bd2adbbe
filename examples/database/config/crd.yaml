apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.db.example.com
spec:
  group: db.example.com
  names: {kind: Database, plural: databases}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [image, storage]
            properties:
              image: {type: string, minLength: 1}
              replicas: {type: integer, format: int32, minimum: 0, default: 1}
              storage:
                description: Each pod has a PersistentVolumeClaim of its own, which it mounts at /var/lib/database.
                type: object
                required: [size]
                properties:
                  size:
                    description: A size with a unit, such as 10Gi. Existing claims grow if their class allows that, and never shrink.
                    type: string
                    # One size that Go can't decode would stop the operator for every Database.
                    pattern: '^[0-9]{1,9}(\.[0-9]{1,3})?([kMGTP]|[KMGTP]i)$'
                  className:
                    description: The StorageClass of new claims.
                    type: string
                  whenScaled:
                    description: What happens to the claims that a scale-down leaves, an earlier scale-down included.
                    type: string
                    enum: [Retain, Delete]
                    default: Retain
                  whenDeleted:
                    description: >-
                      What happens to all the claims and the password when the Database is deleted. A Database of the
                      same name gets back what was retained.
                    type: string
                    enum: [Retain, Delete]
                    default: Retain
              migration:
                description: A command that runs as a Job once all pods have a new image. It must be safe to run again.
                type: array
                items: {type: string}
              adopt:
                description: >-
                  Take over objects that have a child's name and no other owner, such as a running StatefulSet, or
                  children that were restored from another namespace. They are then this Database's to change and delete.
                type: boolean
          status:
            type: object
            properties:
              passwordSecretName: {type: string}
              replicas: {type: integer, format: int32}
              selector: {type: string}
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
