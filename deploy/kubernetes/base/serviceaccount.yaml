# Written from helm/driftd by `make generate`. To change it, add a patch to kustomization.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: driftd
  labels:
    app.kubernetes.io/name: driftd
    app.kubernetes.io/instance: driftd
    app.kubernetes.io/version: 0.2.0
automountServiceAccountToken: false
