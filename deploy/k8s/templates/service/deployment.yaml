apiVersion: apps/v1
kind: Deployment
metadata:
  name: afterword
spec:
  template:
    spec:
      containers:
        - name: afterword
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50050}
          env:
            - {name: AFTERWORD_BACKEND, value: gcp}
            - {name: AFTERWORD_HEALTH_PORT, value: "50050"} # The kubelet's gRPC probes do not speak TLS.
          envFrom:
            - configMapRef: {name: afterword-settings}
            - secretRef: {name: afterword-secrets}
          startupProbe:
            grpc: {port: 50050, service: liveness}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            grpc: {port: 50050}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50050, service: liveness}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 3Gi}
