# Each service acts as the Google service account that deploy/cloud makes for it. The gateway needs none.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: afterword-memory
  annotations: {iam.gke.io/gcp-service-account: afterword-memory@my-project.iam.gserviceaccount.com}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: afterword-tasks
  annotations: {iam.gke.io/gcp-service-account: afterword-tasks@my-project.iam.gserviceaccount.com}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: afterword-conversations
  annotations: {iam.gke.io/gcp-service-account: afterword-conversations@my-project.iam.gserviceaccount.com}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: afterword-privacy
  annotations: {iam.gke.io/gcp-service-account: afterword-privacy@my-project.iam.gserviceaccount.com}
