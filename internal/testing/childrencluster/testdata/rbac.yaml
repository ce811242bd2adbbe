# The permissions that the package comment of children lists, and no others.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: controller}
rules:
- apiGroups: ["", example.com]
  resources: [serviceaccounts, namespaces, shops]
  verbs: [get, list, watch, patch]
- apiGroups: ["", example.com]
  resources: [serviceaccounts/finalizers, namespaces/finalizers, shops/finalizers]
  verbs: [update]
- apiGroups: ["", apps, example.com, rbac.authorization.k8s.io]
  resources: [configmaps, secrets, services, deployments, statefulsets, widgets, gadgets, monitors, clusterroles]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [create, get, delete]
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
