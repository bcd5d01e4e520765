# Every part. Each also applies alone, given the ConfigMap `afterword-settings` and the Secret `afterword-secrets`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gateway, memory, tasks, conversations, privacy, maintenance]
