apiVersion: v1
kind: Service
metadata:
  name: logitserve
spec:
  ports:
    - name: http
      port: 80
      targetPort: http
