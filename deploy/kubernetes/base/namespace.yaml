apiVersion: v1
kind: Namespace
metadata:
  name: driftd
  labels:
    pod-security.kubernetes.io/enforce: restricted
