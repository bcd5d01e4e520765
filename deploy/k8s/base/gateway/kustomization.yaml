apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../templates/part, service.yaml]
nameSuffix: -gateway
labels:
  - pairs: {app.kubernetes.io/component: gateway}
    includeSelectors: true
images:
  - {name: afterword, newName: afterword-gateway}
patches:
  - path: deployment.yaml
  - target: {kind: NetworkPolicy}
    patch: |
      - {op: add, path: /spec/ingress, value: [{ports: [{port: 8000}]}]}
