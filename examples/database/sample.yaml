apiVersion: cache.example.com/v1
kind: Cache
metadata:
  name: sessions
spec:
  image: registry.example/cache:1
  replicas: 3
  maxUnavailable: 1
  config: {cache.conf: "maxmemory 256mb"}
  podLabels: {team: blue}
