apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  template:
    spec:
      securityContext: {fsGroup: 10001}
      containers:
        - name: afterword
          env:
            - {name: AFTERWORD_TLS_CERT, value: /etc/afterword/tls/tls.crt}
            - {name: AFTERWORD_TLS_KEY, value: /etc/afterword/tls/tls.key}
          volumeMounts:
            - {name: tls, mountPath: /etc/afterword/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: afterword-tls, defaultMode: 0440}
