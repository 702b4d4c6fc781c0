# Users' histories, shared by the Ranker's replicas and loaded by the daily run.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fancycle-redis
spec:
  serviceName: fancycle-redis
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: fancycle-redis
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fancycle-redis
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: redis
          image: docker.io/library/redis:7.2
          args: [redis-server, --appendonly, "yes", --save, "", --dir, /data]
          ports:
            - name: redis
              containerPort: 6379
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli ping | grep -q PONG"]
            periodSeconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 4Gi
            limits:
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
---
apiVersion: v1
kind: Service
metadata:
  name: fancycle-redis
spec:
  selector:
    app.kubernetes.io/name: fancycle-redis
  ports:
    - name: redis
      port: 6379
      targetPort: redis
---
# This Redis has no password, so only pods of its own namespace may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fancycle-redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fancycle-redis
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
      ports:
        - port: redis
