# Replicas of Leadrope for many agents, with their state in Valkey (Kubernetes 1.30 or later).
# Replace the image and the upstream, and create the Secret first. See docs/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: leadrope
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: leadrope}
  template:
    metadata:
      labels: {app.kubernetes.io/name: leadrope}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8484"
        prometheus.io/path: /metrics
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 300 # for streams in flight
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: leadrope}
      containers:
        - name: leadrope
          image: registry.example.com/leadrope:0.3.0
          env:
            - {name: LEADROPE_UPSTREAM, value: "http://ollama:11434"}
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: leadrope, key: valkey-password}
            - {name: LEADROPE_STATE, value: "valkey://:$(VALKEY_PASSWORD)@leadrope-valkey:6379"}
            - {name: LEADROPE_STATE_MAX_MB, value: "256"}
            - name: LEADROPE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: leadrope, key: admin-token}
          ports:
            - {name: leadrope, containerPort: 8484}
          startupProbe:
            httpGet: {path: /healthz, port: leadrope}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: leadrope}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: leadrope}
            timeoutSeconds: 5
          lifecycle:
            # An idle replica exits at once, before every node has stopped sending to it.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 384Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: leadrope
spec:
  selector: {app.kubernetes.io/name: leadrope}
  ports:
    - {name: http, port: 8484, targetPort: leadrope}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: leadrope
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: leadrope}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: leadrope-valkey
spec:
  serviceName: leadrope-valkey
  selector:
    matchLabels: {app.kubernetes.io/name: leadrope-valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: leadrope-valkey}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: valkey
          image: valkey/valkey:9.1.0
          workingDir: /data
          command: [valkey-server]
          args: [
            --requirepass, $(VALKEY_PASSWORD),
            # A write is on disk before it is acknowledged.
            --appendonly, "yes", --appendfsync, always, --save, "",
            # Leadrope drops its own oldest data. Eviction would drop all records at once.
            --maxmemory, 1gb, --maxmemory-policy, noeviction,
          ]
          env:
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: leadrope, key: valkey-password}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: leadrope-valkey
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: leadrope-valkey}
  ports:
    - {name: valkey, port: 6379}
---
# Valkey holds prompt text, so only Leadrope may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: leadrope-valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: leadrope-valkey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: leadrope}
      ports:
        - port: 6379
