# The Ranker. It needs redis.yaml, tf-serving.yaml and the Secret `fancycle-ranker-tls`,
# with tls.crt, tls.key, and ca.crt for the authority that signs its clients' certificates.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fancycle-ranker
data:
  # Add your [ab.arms] here. The daily run's config needs the same serving.redis.
  fancycle.toml: |
    workspace = "/workspace"

    [registry]
    server = "tf-serving-replicas:8500"  # For `rollback` and `promote` run in this pod.

    [serving]
    host = "0.0.0.0"
    port = 8500
    metrics_port = 9464
    tls_certificate = "/etc/tls/tls.crt"
    tls_key = "/etc/tls/tls.key"
    tls_client_ca = "/etc/tls/ca.crt"
    redis = "redis://fancycle-redis:6379/0"
    tf_serving = "tf-serving:8500"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fancycle-ranker
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: fancycle-ranker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fancycle-ranker
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ranker
          image: fancycle:latest
          imagePullPolicy: IfNotPresent
          args: [serve, --config, /etc/fancycle/fancycle.toml]
          ports:
            - name: grpc
              containerPort: 8500
            - name: metrics
              containerPort: 9464
          # The kubelet's gRPC probe cannot speak TLS. This port opens once calls are answered.
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
            periodSeconds: 5
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]  # Until callers have learnt that this pod is going.
          # The catalogue is in memory, twice while a new one loads.
          resources:
            requests:
              cpu: "1"
              memory: 3Gi
            limits:
              memory: 3Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: workspace
              mountPath: /workspace
            - name: config
              mountPath: /etc/fancycle
              readOnly: true
            - name: tls
              mountPath: /etc/tls
              readOnly: true
      volumes:
        - name: workspace
          persistentVolumeClaim:
            claimName: fancycle-workspace
        - name: config
          configMap:
            name: fancycle-ranker
        - name: tls
          secret:
            secretName: fancycle-ranker-tls
---
# Headless, so that a client spreads its calls over every replica.
apiVersion: v1
kind: Service
metadata:
  name: fancycle-ranker
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: fancycle-ranker
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fancycle-ranker
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: fancycle-ranker
