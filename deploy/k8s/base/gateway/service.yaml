apiVersion: v1
kind: Service
metadata:
  name: afterword
  labels: {app.kubernetes.io/name: afterword}
spec:
  selector: {app.kubernetes.io/name: afterword}
  ports:
    - {name: http, port: 80, targetPort: http}
