# The gateway only makes calls, so it gets the authority and not the key.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: afterword-gateway
spec:
  template:
    spec:
      containers:
        - name: afterword
          volumeMounts:
            - {name: tls, mountPath: /etc/afterword/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: afterword-tls, items: [{key: ca.crt, path: ca.crt}]}
