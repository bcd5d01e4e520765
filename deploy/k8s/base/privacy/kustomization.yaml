apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../templates/service]
nameSuffix: -privacy
labels:
  - pairs: {app.kubernetes.io/component: privacy}
    includeSelectors: true
images:
  - {name: afterword, newName: afterword-privacy}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [serve, privacy]}
      - op: replace # It loads no model and holds no search index.
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 500m, memory: 384Mi}, limits: {memory: 1Gi}}
