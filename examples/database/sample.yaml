apiVersion: db.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  image: registry.example/database:1
  replicas: 3
  storage: {size: 1Gi, whenScaled: Delete, whenDeleted: Retain}
  migration: [migrate, up]
