apiVersion: apps/v1
kind: Deployment
metadata:
  name: tf-serving
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: tf-serving
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tf-serving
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
      initContainers:
        # The server needs a file to start from, and the first push needs the server.
        - name: empty-config
          image: docker.io/tensorflow/serving:2.20.0
          command:
            - sh
            - -ec
            - |
              mkdir -p /workspace/serving && cd /workspace/serving
              (set -C; echo 'model_config_list {}' > models.config) || test -s models.config
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: workspace
              mountPath: /workspace
      containers:
        - name: tf-serving
          image: docker.io/tensorflow/serving:2.20.0
          command: [tensorflow_model_server]
          args:
            - --port=8500
            - --model_config_file=/workspace/serving/models.config
            # By default the file is read once, and no push would ever be seen.
            - --model_config_file_poll_wait_seconds=5
            # Without this, a server cannot start from a file that has labels.
            - --allow_version_labels_for_unavailable_models=true
          ports:
            - name: grpc
              containerPort: 8500
          # The port opens once the listed versions have loaded.
          readinessProbe:
            tcpSocket:
              port: grpc
            periodSeconds: 5
          # Each model has up to three versions in memory, and a fourth during a push.
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
            limits:
              memory: 4Gi
          securityContext: *unprivileged
          volumeMounts:
            # The models alone: the server has no business with the logs.
            - name: workspace
              mountPath: /workspace/serving
              subPath: serving
              readOnly: true
      volumes:
        - name: workspace
          persistentVolumeClaim:
            claimName: fancycle-workspace
---
apiVersion: v1
kind: Service
metadata:
  name: tf-serving
spec:
  selector:
    app.kubernetes.io/name: tf-serving
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
---
# This name resolves to every replica. Give it as registry.server, and a push waits for them all.
apiVersion: v1
kind: Service
metadata:
  name: tf-serving-replicas
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: tf-serving
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
---
# TF Serving asks nobody who they are, and lets any caller replace its config.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tf-serving
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tf-serving
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
      ports:
        - port: grpc
