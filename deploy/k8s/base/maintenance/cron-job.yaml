# Each account's memory maintenance is a stored job that schedules its own next run, so one that became a dead letter
# would end it for good. This starts those again. It does not sweep the other accounts: cold data stays untouched.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: afterword-maintenance
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 1800
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 3300
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: afterword-memory
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: afterword
              image: afterword-memory
              command: [afterword]
              args: [dead-letters, replay, --kind, memory.maintain]
              envFrom:
                - configMapRef: {name: afterword-settings}
              env:
                - {name: AFTERWORD_BACKEND, value: gcp}
                - name: ENCRYPTION_SECRET
                  valueFrom:
                    secretKeyRef: {name: afterword-secrets, key: ENCRYPTION_SECRET}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
