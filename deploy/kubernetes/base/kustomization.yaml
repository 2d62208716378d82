# What both variants need. Apply ../daemon or ../cronjob, not this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: driftd
resources:
  - namespace.yaml
  - serviceaccount.yaml
# The generated name holds a hash of the file, so a change restarts the pod.
configMapGenerator:
  - name: driftd
    files: [config.yaml]
# For Workload Identity:
# patches:
#   - patch: |
#       apiVersion: v1
#       kind: ServiceAccount
#       metadata:
#         name: driftd
#         annotations:
#           iam.gke.io/gcp-service-account: driftd@PROJECT.iam.gserviceaccount.com
