apiVersion: v1
kind: Service
metadata:
  name: emulators
spec:
  selector: {app.kubernetes.io/name: emulators}
  ports:
    - {name: firestore, port: 8080}
    - {name: pubsub, port: 8085}
    - {name: storage, port: 9023}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: emulators
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: emulators}
  template:
    metadata:
      labels: {app.kubernetes.io/name: emulators}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: firestore
          image: google/cloud-sdk:528.0.0-emulators
          command: [gcloud, emulators, firestore, start, "--host-port=0.0.0.0:8080"]
          env: [{name: HOME, value: /tmp}]
          readinessProbe: {tcpSocket: {port: 8080}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        - name: pubsub
          image: google/cloud-sdk:528.0.0-emulators
          command: [gcloud, beta, emulators, pubsub, start, "--host-port=0.0.0.0:8085", --project=demo-afterword]
          env: [{name: HOME, value: /tmp}]
          readinessProbe: {tcpSocket: {port: 8085}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        - name: storage
          image: fsouza/fake-gcs-server:1.54.0
          args: [-scheme=http, -port=9023, -backend=memory, "-external-url=http://emulators:9023"]
          readinessProbe: {tcpSocket: {port: 9023}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
