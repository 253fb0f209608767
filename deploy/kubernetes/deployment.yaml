apiVersion: apps/v1
kind: Deployment
metadata:
  name: logitserve
spec:
  # The autoscaler sets the number of replicas.
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: logitserve
  template:
    spec:
      # Otherwise the Service would set LOGITSERVE_PORT=tcp://...
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Room for the drain, then for requests in flight.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: logitserve
          image: logitserve:0.2.0
          ports:
            - name: http
              containerPort: 8000
          env:
            # Keep answering until the pod has left the Service's endpoints.
            - name: LOGITSERVE_DRAIN_SECONDS
              value: "5"
            - name: LOGITSERVE_API_KEY
              valueFrom:
                secretKeyRef:
                  name: logitserve
                  key: api-key
                  optional: true
          # One worker starts for each CPU of the limit, and each may need 512Mi.
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
            limits:
              cpu: "1"
              memory: 512Mi
          startupProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /v2/health/live
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
