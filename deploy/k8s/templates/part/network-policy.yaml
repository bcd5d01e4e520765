# Peers are chosen by expression, because kustomize would add this part's own label to `matchLabels`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: afterword
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: afterword}
  policyTypes: [Ingress, Egress]
  egress:
    - to: # The services.
        - podSelector:
            matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [afterword]}]
      ports: [{port: 50051}]
    - to: # An OpenTelemetry collector.
        - namespaceSelector: {}
      ports: [{port: 4317}]
    - ports: [{port: 53, protocol: UDP}, {port: 53}]
    - ports: [{port: 443}] # Google's APIs, sign-in keys and the language model.
