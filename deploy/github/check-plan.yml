# Copy this to .github/workflows/ in your Terraform repository, and replace the words in capitals. See docs/adopting.md.
name: Plan

on: pull_request

permissions:
  actions: read # The SARIF upload needs this in a private repository.
  contents: read
  id-token: write
  security-events: write

jobs:
  check-plan:
    # A fork's pull request cannot sign in.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: projects/PROJECT_NUMBER/locations/global/workloadIdentityPools/github/providers/github
          # A plan runs the pull request's code, so this account must have no access to the ledger.
          service_account: plan@PROJECT.iam.gserviceaccount.com
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - run: terraform init -input=false
        working-directory: ROOT
      # Without a refresh, the plan holds only what the code changes, so live drift cannot fail the pull request.
      - name: Plan
        run: |
          terraform plan -input=false -lock=false -refresh=false -out=plan.bin
          terraform show -json plan.bin > plan.json
        working-directory: ROOT
      - id: driftd
        uses: OWNER/driftd@REF
        with:
          command: check-plan
          plan: ROOT/plan.json
          repo: ROOT
      - if: ${{ !cancelled() && steps.driftd.outputs.sarif }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.driftd.outputs.sarif }}
          category: driftd-plan
