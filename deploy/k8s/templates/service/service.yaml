# Headless: DNS lists every ready pod, and callers spread their calls over all of them.
apiVersion: v1
kind: Service
metadata:
  name: afterword
  labels: {app.kubernetes.io/name: afterword}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: afterword}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
