apiVersion: v1
kind: Namespace
metadata:
  name: recoup
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Nothing in Recoup calls the Kubernetes API, and an agent must not be able to.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: recoup
automountServiceAccountToken: false
