apiVersion: apps/v1
kind: Deployment
metadata:
  name: afterword
spec:
  template:
    spec:
      containers:
        - name: afterword
          args: [serve, gateway]
          ports:
            - {name: http, containerPort: 8000}
          # Not /healthz, which also reports the services: one that is down must fail only its own routes.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 15} # Keep serving until the load balancer has let go of this pod.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
