# The permissions that the package comment of children lists, and no others.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: controller}
rules:
- apiGroups: [""]
  resources: [serviceaccounts, namespaces]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [serviceaccounts/finalizers, namespaces/finalizers]
  verbs: [update]
- apiGroups: ["", apps, example.com, rbac.authorization.k8s.io]
  resources: [configmaps, secrets, services, deployments, statefulsets, widgets, monitors, clusterroles]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: controller}
subjects:
- {kind: User, name: controller}
