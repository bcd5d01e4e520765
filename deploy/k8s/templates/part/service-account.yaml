apiVersion: v1
kind: ServiceAccount
metadata:
  name: afterword
automountServiceAccountToken: false
