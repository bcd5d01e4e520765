# What the four gRPC services have in common.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../part, service.yaml]
patches:
  - path: deployment.yaml
  - path: network-policy.yaml
