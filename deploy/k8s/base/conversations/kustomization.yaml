apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../templates/service]
nameSuffix: -conversations
labels:
  - pairs: {app.kubernetes.io/component: conversations}
    includeSelectors: true
images:
  - {name: afterword, newName: afterword-conversations}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [serve, conversations]}
