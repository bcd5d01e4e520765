apiVersion: apps/v1
kind: Deployment
metadata:
  name: afterword
spec:
  # The autoscaler owns `replicas`.
  minReadySeconds: 10 # Long enough for callers to find a new pod in DNS before an old one goes.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      serviceAccountName: afterword
      automountServiceAccountToken: false
      enableServiceLinks: false # They would add variables named AFTERWORD_*.
      terminationGracePeriodSeconds: 160
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: afterword}
      containers:
        - name: afterword
          image: afterword
          command: [afterword]
          envFrom:
            - configMapRef: {name: afterword-settings}
          env:
            - {name: AFTERWORD_HOST, value: 0.0.0.0}
            - {name: AFTERWORD_SHUTDOWN_SECONDS, value: "125"} # A call that waits on a model may take 120.
            - {name: AFTERWORD_MEMORY_ADDR, value: "afterword-memory:50051"}
            - {name: AFTERWORD_TASKS_ADDR, value: "afterword-tasks:50051"}
            - {name: AFTERWORD_CONVERSATIONS_ADDR, value: "afterword-conversations:50051"}
            - {name: AFTERWORD_PRIVACY_ADDR, value: "afterword-privacy:50051"}
            - name: AFTERWORD_SERVICE_SECRET
              valueFrom:
                secretKeyRef: {name: afterword-secrets, key: AFTERWORD_SERVICE_SECRET}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 10Gi} # An import is spooled here.
