apiVersion: apps/v1
kind: Deployment
metadata:
  name: logitserve
spec:
  template:
    spec:
      containers:
        - name: logitserve
          envFrom:
            - configMapRef:
                name: logitserve-store
            # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, unless the pod has a role.
            - secretRef:
                name: logitserve-s3
                optional: true
          volumeMounts:
            - name: versions
              mountPath: /tmp
      volumes:
        # The copy of the live version that the workers read, and the one before.
        - name: versions
          emptyDir:
            sizeLimit: 2Gi
