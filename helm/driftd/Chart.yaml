apiVersion: v2
name: driftd
description: Find where Google Cloud no longer matches Terraform state
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
