apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cron-job.yaml]
labels:
  - pairs: {app.kubernetes.io/name: afterword, app.kubernetes.io/component: maintenance}
    includeTemplates: true
