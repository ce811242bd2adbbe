apiVersion: v1
kind: Namespace
metadata:
  name: database-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: database-operator
  name: operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: database-operator
rules:
# The owners. "patch" is for the finalizer and the annotation that records a witness.
- apiGroups: [db.example.com]
  resources: [databases]
  verbs: [get, list, watch, patch]
# An ownerRef that blocks a foreground delete needs "finalizers" on some clusters.
- apiGroups: [db.example.com]
  resources: [databases/status, databases/finalizers]
  verbs: [update]
# The children.
- apiGroups: [""]
  resources: [secrets, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
# Only the StatefulSet controller creates claims.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, patch, delete]
# After a scale-down, a claim is deleted only once its pod has gone.
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
# The witness, which shows an orphaning delete where no child has an ownerRef.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, create, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: database-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: database-operator}
subjects:
- {kind: ServiceAccount, namespace: database-operator, name: operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: database-operator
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
  namespace: database-operator
  name: leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election}
subjects:
- {kind: ServiceAccount, namespace: database-operator, name: operator}
