apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {app: shop}}
data: {color: red}
---
apiVersion: v1
kind: Secret
metadata: {name: password}
data: {user: c2hvcA==}
stringData: {password: secret}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{name: http, port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: shop}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      volumes: [{name: settings, configMap: {name: settings}}, {name: tmp, emptyDir: {}}]
      containers:
      - name: main
        image: registry.example/web:1
        args: [serve]
        ports: [{name: http, containerPort: 80}]
        env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: MODE, value: fast}]
        resources: {requests: {cpu: 0.5}}
        readinessProbe: {httpGet: {port: http}}
        volumeMounts: [{name: settings, mountPath: /etc/web}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 1
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: "registry.example/db:1"}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
