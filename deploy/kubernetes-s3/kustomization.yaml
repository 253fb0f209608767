# Serves from a store on S3, so that a promotion needs no new image and no rollout.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../kubernetes
configMapGenerator:
  - name: logitserve-store
    literals:
      - LOGITSERVE_STORE=s3://my-bucket/models
      - AWS_REGION=us-east-1
patches:
  - path: deployment.yaml
