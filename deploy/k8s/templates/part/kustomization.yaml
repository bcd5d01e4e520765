# What all five parts have in common. Each base gives these objects its own name, label, image and command.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service-account.yaml, scaling.yaml, network-policy.yaml]
labels:
  - pairs: {app.kubernetes.io/name: afterword}
    includeSelectors: true
