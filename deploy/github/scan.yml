# Copy this to .github/workflows/ in your Terraform repository, and replace the words in capitals. See docs/adopting.md.
name: Drift

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
    inputs:
      ack:
        description: The IDs of absorbed findings to acknowledge

permissions:
  actions: read # The SARIF upload needs this in a private repository.
  contents: read
  id-token: write
  security-events: write

# Runs that share a ledger take turns.
concurrency: driftd-ledger

jobs:
  scan:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: projects/PROJECT_NUMBER/locations/global/workloadIdentityPools/github/providers/github
          service_account: driftd@PROJECT.iam.gserviceaccount.com
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      # Repeat this for each root. It installs the modules, whose ignore_changes driftd reads.
      - run: terraform init -input=false
        working-directory: ROOT
      - id: driftd
        uses: OWNER/driftd@REF
        with:
          repo: .
          baseline: driftd-baseline.json
          ledger: gs://LEDGER_BUCKET/ledger.db
          ack: ${{ inputs.ack }}
      - if: ${{ !cancelled() && steps.driftd.outputs.sarif }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.driftd.outputs.sarif }}
          category: driftd-scan
