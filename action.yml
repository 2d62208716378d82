name: driftd
description: Find where Google Cloud no longer matches Terraform state, or check a plan before it is applied

inputs:
  command:
    description: scan or check-plan.
    default: scan
  config:
    description: A file of settings. The other inputs beat it.
  repo:
    description: Folders of Terraform configuration, one on each line.
  state:
    description: State files, folders, globs or URLs to scan, one on each line.
  plan:
    description: The output of `terraform show -json` for a plan. check-plan takes one, and scan one on each line.
  baseline:
    description: A baseline, whose findings a scan ignores while their values stand.
  fail-on:
    description: The least severity that fails the step, or never. The default is warning. A gap always fails it.
  ledger:
    description: >-
      Where a scan keeps its ledger between runs, as gs://BUCKET/OBJECT. A scan needs this. With none, it forgets
      any drift that a refresh copies into state.
  ack:
    description: The IDs of absorbed findings to acknowledge before the scan, with spaces between them.

outputs:
  sarif:
    description: The path of the report as SARIF. It is empty if an error left no report.
    value: ${{ steps.driftd.outputs.sarif }}
  exit-code:
    description: 0 for clean, 1 for findings, and 2 for a gap or an error. The step fails unless it is 0.
    value: ${{ steps.driftd.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        update-environment: false

    # -P keeps a module in the scanned repository from being run in place of Python's own.
    # In a container or on a self-hosted runner, this Python finds its library only through LD_LIBRARY_PATH.
    - name: Install driftd
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -P -m venv --clear --without-pip "$RUNNER_TEMP/driftd"
        "$PYTHON" -P -m pip --python "$RUNNER_TEMP/driftd/bin/python" install --quiet --no-compile \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    - id: driftd
      name: Run driftd
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_REPO: ${{ inputs.repo }}
        INPUT_STATE: ${{ inputs.state }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_LEDGER: ${{ inputs.ledger }}
        INPUT_ACK: ${{ inputs.ack }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$RUNNER_TEMP/driftd/bin/python" -P "$GITHUB_ACTION_PATH/scripts/action.py"
