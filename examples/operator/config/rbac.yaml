apiVersion: v1
kind: Namespace
metadata:
  name: kinship-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: kinship-operator
  name: operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kinship-operator
rules:
# The sources and their mirrors.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, patch, delete]
# The witness, which shows an orphaning delete where no child has an ownerRef.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, create, delete]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# The webhook. For a policy to target any other kind, add "get" on that kind.
- apiGroups: [policy.example.com]
  resources: [podpolicies]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, deployments, statefulsets, daemonsets]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kinship-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kinship-operator
subjects:
- kind: ServiceAccount
  namespace: kinship-operator
  name: operator
