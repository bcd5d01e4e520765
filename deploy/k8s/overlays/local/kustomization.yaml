# For kind or minikube: emulators, local sign-in and secrets that everyone knows. Nothing here keeps data.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: afterword
resources: [../../templates/namespace, ../../base, emulators.yaml]
configMapGenerator:
  - name: afterword-settings
    literals:
      - AFTERWORD_AUTH=local
      - GOOGLE_CLOUD_PROJECT=demo-afterword
      - AFTERWORD_BUCKET=demo-afterword
      - FIRESTORE_EMULATOR_HOST=emulators:8080
      - PUBSUB_EMULATOR_HOST=emulators:8085
      - STORAGE_EMULATOR_HOST=http://emulators:9023
secretGenerator:
  - name: afterword-secrets
    literals:
      - AFTERWORD_SERVICE_SECRET=local-cluster-only-service-secret
      - ENCRYPTION_SECRET=local-cluster-only-encryption-secret
images:
  - {name: afterword-gateway, newTag: local}
  - {name: afterword-memory, newTag: local}
  - {name: afterword-tasks, newTag: local}
  - {name: afterword-conversations, newTag: local}
  - {name: afterword-privacy, newTag: local}
patches:
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 1}
      - {op: replace, path: /spec/maxReplicas, value: 2}
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=afterword}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 100m, memory: 256Mi}}
  - target: {kind: NetworkPolicy, labelSelector: app.kubernetes.io/component!=gateway}
    patch: |
      - op: add
        path: /spec/egress/-
        value: {to: [{podSelector: {matchLabels: {app.kubernetes.io/name: emulators}}}]}
