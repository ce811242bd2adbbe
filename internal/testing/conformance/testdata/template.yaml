metadata:
  labels: {app: web}
  annotations: {note: ""}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 0
  securityContext: {runAsUser: 0}
  tolerations: [{key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 9007199254740993}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]
  initContainers: [{name: init, image: "registry.example/init:1", restartPolicy: Always}]
  containers:
  - name: main
    image: registry.example/app:1
    args: ["--port", "8080", ""]
    env: [{name: A, value: "1"}, {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]
    ports: [{name: http, containerPort: 8080}]
    resources: {requests: {cpu: "0.5", memory: 256Mi}, limits: {cpu: 1}}
    readinessProbe: {httpGet: {path: /ready, port: http}}
    livenessProbe: {tcpSocket: {port: 8080}}
    volumeMounts: [{name: cache, mountPath: /cache}]
  volumes:
  - {name: cache, emptyDir: {}}
  - {name: config, configMap: {name: web}}
  - name: scratch
    ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
