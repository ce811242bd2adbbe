apiVersion: v1
kind: Namespace
metadata:
  name: cache-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: cache-operator
  name: operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cache-operator
rules:
# The owners. "patch" is for the finalizer and the annotation that records a witness.
- apiGroups: [cache.example.com]
  resources: [caches]
  verbs: [get, list, watch, patch]
# An ownerRef that blocks a foreground delete needs "finalizers" on some clusters.
- apiGroups: [cache.example.com]
  resources: [caches/status, caches/finalizers]
  verbs: [update]
# The children.
- apiGroups: [""]
  resources: [configmaps, persistentvolumeclaims, secrets, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  verbs: [get, list, watch]
# Server-side apply names the object that it creates, so one name is enough.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [cache-viewer]
  verbs: [create, patch, delete]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cache-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cache-operator}
subjects:
- {kind: ServiceAccount, namespace: cache-operator, name: operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: cache-operator
  name: leader-election
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: cache-operator
  name: leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election}
subjects:
- {kind: ServiceAccount, namespace: cache-operator, name: operator}
