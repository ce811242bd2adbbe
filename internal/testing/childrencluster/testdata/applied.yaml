# A full config of each common built-in kind, with values that the server defaults, normalises or omits.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {labels: {app: web}, annotations: {team: shop}, finalizers: [], creationTimestamp: null}
  spec:
    replicas: 0
    paused: false
    revisionHistoryLimit: 3
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
    selector: {matchLabels: {app: web}}
    template: &template
      metadata: {labels: {app: web}, annotations: {checksum: ""}}
      spec:
        <<: &pod
          serviceAccountName: owner
          automountServiceAccountToken: false
          hostNetwork: false
          dnsPolicy: ""
          terminationGracePeriodSeconds: 0
          nodeSelector: {disk: ssd}
          imagePullSecrets: [{name: registry}]
          securityContext: {runAsNonRoot: true, fsGroup: 0, seccompProfile: {type: RuntimeDefault}}
          tolerations: [{key: dedicated, operator: Equal, value: "", effect: NoSchedule}]
          topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}]
          affinity:
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 1, podAffinityTerm: {topologyKey: host, labelSelector: {matchLabels: {app: web}}}}
          volumes:
          - {name: tmp, emptyDir: {}}
          - {name: memory, emptyDir: {medium: Memory, sizeLimit: 1024Mi}}
          - {name: config, configMap: {name: web, items: [{key: a, path: a}]}}
          - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}, {downwardAPI: {items: [{path: n1, fieldRef: {fieldPath: metadata.name}}]}}]}}
          initContainers:
          - {name: wait, image: registry.example/wait, command: [sh, -c, ""], resources: {}}
          - {name: proxy, image: "registry.example/proxy:1", restartPolicy: Always}
          containers:
          - name: main
            image: registry.example/web:1
            imagePullPolicy: ""
            args: []
            ports: [{name: http, containerPort: 80}, {containerPort: 53, protocol: UDP}, {containerPort: 53, protocol: ""}]
            envFrom: [{secretRef: {name: web, optional: true}}]
            env:
            - {name: EMPTY, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1000m}}}
            resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 1, memory: 2e9}}
            volumeMounts: [{name: tmp, mountPath: /tmp, readOnly: false}, {name: config, mountPath: /etc/web}]
            readinessProbe: {httpGet: {port: http, httpHeaders: [{name: a, value: b}]}, periodSeconds: 0}
            livenessProbe: {grpc: {port: 81}}
            lifecycle: {preStop: {exec: {command: [sleep, "1"]}}}
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  status: {replicas: 1}
- apiVersion: apps/v1
  kind: StatefulSet
  spec:
    replicas: 0
    serviceName: web
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}
    selector: {matchLabels: {app: web}}
    template: *template
    volumeClaimTemplates:
    - metadata: {name: data}
      spec: &claim {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1024Mi}}}
- apiVersion: apps/v1
  kind: DaemonSet
  spec: {selector: {matchLabels: {app: web}}, template: *template}
- apiVersion: batch/v1
  kind: Job
  spec: &job
    suspend: true
    backoffLimit: 0
    podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
    template: {spec: {<<: *pod, restartPolicy: Never}}
- apiVersion: batch/v1
  kind: CronJob
  spec: {schedule: "0 0 1 1 *", suspend: true, concurrencyPolicy: "", jobTemplate: {spec: *job}}
- apiVersion: v1
  kind: Pod
  spec: *pod
- apiVersion: v1
  kind: PodTemplate
  template: *template
- apiVersion: v1
  kind: Service
  spec:
    type: LoadBalancer
    clusterIP: ""
    sessionAffinity: ClientIP
    selector: {app: web}
    ports: [{name: http, port: 80, targetPort: http, nodePort: 0}, {name: dns, port: 53, protocol: UDP}, {name: tcp, port: 53, protocol: "", targetPort: 0}]
- apiVersion: v1
  kind: ConfigMap
  immutable: false
  data: {protocol: "", web.conf: "a\nb\n"}
  binaryData: {blob: AAE=}
- apiVersion: v1
  kind: Secret
  type: ""
  data: {key: AAE=, empty: ""}
  stringData: {password: secret}
- apiVersion: v1
  kind: ServiceAccount
  automountServiceAccountToken: false
  imagePullSecrets: [{name: registry}]
  secrets: [{name: web}]
- apiVersion: v1
  kind: PersistentVolumeClaim
  spec: *claim
- apiVersion: v1
  kind: ResourceQuota
  spec: {hard: {count/widgets.example.com: 1000, requests.storage: 102400Mi}}
- apiVersion: v1
  kind: LimitRange
  spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 102400Mi}}]}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  spec:
    tls: [{hosts: [web.example.com], secretName: ""}]
    rules: [{host: web.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  spec: {podSelector: {}, ingress: [{}, {from: [{namespaceSelector: {}}], ports: [{port: 80}]}], egress: []}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    maxReplicas: 5
    metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1024Mi}}}]
    behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  rules: [{apiGroups: [""], resources: [pods], resourceNames: [], verbs: [get]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {apiGroup: "", kind: Role, name: web}
  subjects: [{kind: ServiceAccount, name: web}, {apiGroup: "", kind: User, name: web}]
