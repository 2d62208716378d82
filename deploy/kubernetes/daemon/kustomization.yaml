apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: driftd
resources:
  - ../base
  - daemon.yaml
images:
  - name: driftd
    # Where you pushed the image built from deploy/Dockerfile.
    newName: REGISTRY/driftd
