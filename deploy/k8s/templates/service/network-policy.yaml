apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: afterword
spec:
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [afterword]}]
        - namespaceSelector: # Internal callers.
            matchExpressions: [{key: afterword-caller, operator: In, values: ["true"]}]
      ports: [{port: 50051}]
