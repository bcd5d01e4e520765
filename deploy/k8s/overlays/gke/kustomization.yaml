# Replace `my-project`, the bucket, the URL and the tags. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: afterword
resources: [../../templates/namespace, ../../base]
configMapGenerator:
  - name: afterword-settings
    literals:
      - GOOGLE_CLOUD_PROJECT=my-project
      - AFTERWORD_FIREBASE_PROJECT=my-project
      - AFTERWORD_BUCKET=my-project-afterword
      - AFTERWORD_PUBLIC_URL=https://api.example.com
      - AFTERWORD_TLS_CA=/etc/afterword/tls/ca.crt
      - OTEL_EXPORTER_OTLP_ENDPOINT=http://otel-collector.observability:4317
      - OTEL_TRACES_SAMPLER=parentbased_traceidratio
      - OTEL_TRACES_SAMPLER_ARG=0.05
images:
  - {name: afterword-gateway, newName: us-docker.pkg.dev/my-project/afterword/gateway, newTag: 0.1.0}
  - {name: afterword-memory, newName: us-docker.pkg.dev/my-project/afterword/memory, newTag: 0.1.0}
  - {name: afterword-tasks, newName: us-docker.pkg.dev/my-project/afterword/tasks, newTag: 0.1.0}
  - {name: afterword-conversations, newName: us-docker.pkg.dev/my-project/afterword/conversations, newTag: 0.1.0}
  - {name: afterword-privacy, newName: us-docker.pkg.dev/my-project/afterword/privacy, newTag: 0.1.0}
patches:
  - path: workload-identity.yaml
  - target: {kind: NetworkPolicy, labelSelector: app.kubernetes.io/component!=gateway}
    patch: | # GKE's metadata server, which hands out the tokens: with Dataplane V2, and without.
      - op: add
        path: /spec/egress/-
        value: {to: [{ipBlock: {cidr: 169.254.169.254/32}}], ports: [{port: 80}, {port: 8080}]}
      - op: add
        path: /spec/egress/-
        value: {to: [{ipBlock: {cidr: 169.254.169.252/32}}], ports: [{port: 987}, {port: 988}]}
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/component!=gateway}
    path: tls-server.yaml
  - path: tls-gateway.yaml
