# What the first release of the operator left in a cluster, less the fields that the server sets.
apiVersion: v1
kind: Namespace
metadata: {name: released-home}
---
apiVersion: v1
kind: Namespace
metadata: {name: released-a}
---
apiVersion: v1
kind: Namespace
metadata: {name: released-b}
---
apiVersion: v1
data:
  from: released-home
kind: ConfigMap
metadata:
  annotations:
    mirror.example.com/to: released-a, released-b
    note: hello
  finalizers:
  - mirror.example.com/cleanup
  labels:
    helm.sh/chart: x
    team: blue
  name: settings
  namespace: released-home
---
apiVersion: v1
data:
  from: released-home
kind: ConfigMap
metadata:
  annotations:
    mirror.example.com/source: kinship:v1:stamp owner=ConfigMap/released-home/settings
      child=released-a/settings
    mirror.example.com/tracked: kinship:v1:record labels=team annotations=note
    note: hello
  labels:
    mirror.example.com/source: kinshipgqv5bznmd4yq67fcawhd6cjypq
    team: blue
  name: settings
  namespace: released-a
---
apiVersion: v1
data:
  from: released-home
kind: ConfigMap
metadata:
  annotations:
    mirror.example.com/source: kinship:v1:stamp owner=ConfigMap/released-home/settings
      child=released-b/settings
    mirror.example.com/tracked: kinship:v1:record labels=team annotations=note
    note: hello
  labels:
    mirror.example.com/source: kinshipgqv5bznmd4yq67fcawhd6cjypq
    team: blue
  name: settings
  namespace: released-b
