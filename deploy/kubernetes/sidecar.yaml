# Leadrope as a native sidecar (Kubernetes 1.29 or later): it is ready before the agent starts,
# and stops after the agent has. Replace the two images, the upstream and the team.
# See docs/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8484"
        prometheus.io/path: /metrics
    spec:
      terminationGracePeriodSeconds: 300
      securityContext:
        fsGroup: 10001
      initContainers:
        - name: leadrope
          image: registry.example.com/leadrope:0.3.0
          restartPolicy: Always
          env:
            - {name: LEADROPE_UPSTREAM, value: "http://ollama:11434"}
            # Whose spend this is, unless a request names another team.
            - {name: LEADROPE_TEAM, value: your-team}
            - {name: LEADROPE_STATE_MAX_MB, value: "512"}
          ports:
            - {name: leadrope, containerPort: 8484}
          startupProbe:
            httpGet: {path: /readyz, port: leadrope}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: leadrope}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: leadrope}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: leadrope-state, mountPath: /var/lib/leadrope}
      containers:
        - name: agent
          image: registry.example.com/your-agent:1.0.0
          env:
            - {name: OPENAI_BASE_URL, value: "http://127.0.0.1:8484/v1"}
      volumes:
        - name: leadrope-state
          emptyDir: {sizeLimit: 1Gi}
---
# Probes and scrapes need the pod's address, but no other pod should call the model through this
# one. This admits only Prometheus; add a rule for any port the agent serves.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agent
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: agent}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 8484
