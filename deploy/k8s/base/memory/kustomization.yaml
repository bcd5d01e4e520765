apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../templates/service]
nameSuffix: -memory
labels:
  - pairs: {app.kubernetes.io/component: memory}
    includeSelectors: true
images:
  - {name: afterword, newName: afterword-memory}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [serve, memory]}
