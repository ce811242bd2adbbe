# A valid object of each stable built-in kind, and a merge patch that edits its content. Left out are Event,
# CertificateSigningRequest and IPAddress, and ServiceCIDR, which would disturb the other tests' Services.
# "since" is the first release that CI tests whose rules for the kind are the Cluster's.
- {object: {apiVersion: v1, kind: ConfigMap}, edit: {data: {a: b}}}
- {object: {apiVersion: v1, kind: Endpoints}, edit: {subsets: [{addresses: [{ip: 10.1.1.1}]}]}}
- {object: {apiVersion: v1, kind: LimitRange}, edit: {spec: {limits: [{type: Pod, max: {cpu: "9"}}]}}}
- {object: {apiVersion: v1, kind: Namespace}, edit: {}}
- {object: {apiVersion: v1, kind: Node}, edit: {spec: {unschedulable: true}}}
- object:
    apiVersion: v1
    kind: PersistentVolume
    spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}
  edit: {spec: {capacity: {storage: 2Gi}}}
- object:
    apiVersion: v1
    kind: PersistentVolumeClaim
    spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  edit: {spec: {volumeName: a}}
- object: {apiVersion: v1, kind: Pod, spec: &pod {containers: [{name: a, image: a}]}}
  edit: {spec: {activeDeadlineSeconds: 1000}}
  since: "1.34"
- object: {apiVersion: v1, kind: PodTemplate, template: &template {metadata: {labels: {a: a}}, spec: *pod}}
  edit: {template: {spec: {hostname: a}}}
- {object: {apiVersion: v1, kind: ReplicationController, spec: {replicas: 0, template: *template}}, edit: {spec: {minReadySeconds: 1}}}
- {object: {apiVersion: v1, kind: ResourceQuota}, edit: {spec: {hard: {pods: "9"}}}}
- {object: {apiVersion: v1, kind: Secret, stringData: {a: b}}, edit: {stringData: {a: c}}}
- {object: {apiVersion: v1, kind: Service, spec: {clusterIP: None, selector: {a: a}}}, edit: {spec: {selector: {a: b}}}}
- {object: {apiVersion: v1, kind: ServiceAccount}, edit: {automountServiceAccountToken: true}}
- object: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration}
  edit: &webhooks # with no rules, so never called
    webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}]
- {object: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration}, edit: *webhooks}
- object:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [none.example.com], apiVersions: [v1], resources: [a], operations: [CREATE]}]}
      validations: [{expression: "true"}]
  edit: {spec: {failurePolicy: Ignore}}
- object:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    spec: {policyName: none, validationActions: [Audit]}
  edit: {spec: {validationActions: [Warn]}}
- {object: {apiVersion: apps/v1, kind: ControllerRevision, data: {a: b}}, edit: {revision: 2}}
- object:
    apiVersion: apps/v1
    kind: DaemonSet
    spec: {selector: &selector {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {<<: *pod, nodeSelector: {a: a}}}}
  edit: {spec: {minReadySeconds: 1}}
- object: {apiVersion: apps/v1, kind: Deployment, spec: {paused: true, selector: *selector, template: *template}}
  edit: {spec: {minReadySeconds: 1}}
- object: {apiVersion: apps/v1, kind: ReplicaSet, spec: {replicas: 0, selector: *selector, template: *template}}
  edit: {spec: {minReadySeconds: 1}}
- object:
    apiVersion: apps/v1
    kind: StatefulSet
    spec: {replicas: 0, selector: *selector, template: *template, volumeClaimTemplates: [{metadata: {name: a}, spec: *claim}]}
  edit: {spec: {minReadySeconds: 1}}
- object:
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
  edit: {spec: {maxReplicas: 2}}
- object: {apiVersion: batch/v1, kind: Job, spec: &job {suspend: true, template: {spec: {<<: *pod, restartPolicy: Never}}}}
  edit: {spec: {parallelism: 2}}
- {object: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@yearly", jobTemplate: {spec: *job}}}, edit: {spec: {suspend: true}}}
- {object: {apiVersion: coordination.k8s.io/v1, kind: Lease}, edit: {spec: {holderIdentity: a}}}
- {object: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4}, edit: {endpoints: [{addresses: [10.1.1.1]}]}}
- object: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, spec: {priorityLevelConfiguration: {name: catch-all}}}
  edit: {spec: {matchingPrecedence: 9000}}
- object:
    apiVersion: flowcontrol.apiserver.k8s.io/v1
    kind: PriorityLevelConfiguration
    spec: {type: Limited, limited: {nominalConcurrencyShares: 1, limitResponse: {type: Reject}}}
  edit: {spec: {limited: {nominalConcurrencyShares: 2}}}
- object: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
  edit: {spec: {ingressClassName: a}}
- object: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a}}
  edit: {spec: {parameters: {kind: A, name: a}}}
- {object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}, edit: {spec: {policyTypes: [Egress]}}}
- {object: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a}, edit: {scheduling: {nodeSelector: {a: a}}}}
- {object: {apiVersion: policy/v1, kind: PodDisruptionBudget}, edit: {spec: {minAvailable: 1}}}
- {object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}, edit: &rules {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
- {object: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}, edit: *rules}
- object: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: none}}
  edit: &subjects {subjects: [{kind: User, name: a}]}
- {object: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: none}}, edit: *subjects}
- {object: {apiVersion: resource.k8s.io/v1, kind: DeviceClass}, edit: {spec: {selectors: [{cel: {expression: "true"}}]}}, since: "1.34"}
- {object: {apiVersion: resource.k8s.io/v1, kind: ResourceClaim}, edit: {}, since: "1.34"}
- {object: {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate}, edit: {}, since: "1.34"}
- object:
    apiVersion: resource.k8s.io/v1
    kind: ResourceSlice
    spec: {driver: a.example.com, allNodes: true, pool: {name: a, resourceSliceCount: 1}}
  edit: {spec: {pool: {generation: 2}}}
  since: "1.34"
- {object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass}, edit: {description: a}}
- {object: {apiVersion: storage.k8s.io/v1, kind: CSIDriver}, edit: {spec: {storageCapacity: true}}}
- {object: {apiVersion: storage.k8s.io/v1, kind: CSINode}, edit: {spec: {drivers: [{name: a, nodeID: a}]}}}
- {object: {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: a}, edit: {capacity: 1Gi}}
- {object: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a}, edit: {allowVolumeExpansion: true}}
- object: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}
  edit: {}
- {object: {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: a, parameters: {a: a}}, edit: {}, since: "1.34"}
- {object: {apiVersion: example.com/v1, kind: Widget}, edit: {spec: {a: b}}}
- {object: {apiVersion: example.com/v1, kind: Fleet}, edit: {status: {a: b}}}
