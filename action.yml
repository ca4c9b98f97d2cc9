name: acp-agent verify
description: Says whether a pull request's change was tested. It needs no model and no key.

inputs:
  base:
    description: The commit or branch to compare with. The checkout must hold it (fetch-depth 0).
    default: ${{ github.event.pull_request.base.sha || 'HEAD~1' }}
  check:
    description: The command that runs the tests, if it is not found by itself.
    default: ""
  deep:
    description: With "true", also see whether the tests catch wrong versions of the change.
    default: "false"
  fail-on:
    description: The step fails on "failed", or with "unverified" on that too.
    default: failed
  working-directory:
    description: The project's folder.
    default: .

outputs:
  outcome:
    description: verified, unverified, failed or no_changes.
    value: ${{ steps.verify.outputs.outcome }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false # The project's tests keep their own Python.
    - name: Install acp-agent
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/acp-agent"
        "$RUNNER_TEMP/acp-agent/bin/pip" install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - id: verify
      name: Give the verdict
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
        CHECK: ${{ inputs.check }}
        DEEP: ${{ inputs.deep }}
        FAIL_ON: ${{ inputs.fail-on }}
      # The job is a sandbox already, and its tests may need the services that it started.
      run: |
        flags=(--base="$BASE" --output github --mode full)
        [[ -z $CHECK ]] || flags+=(--check="$CHECK")
        [[ $DEEP != true ]] || flags+=(--deep)
        "$RUNNER_TEMP/acp-agent/bin/acp-agent" verify "${flags[@]}" && exit
        case "$?,$FAIL_ON" in
          5,* | 4,failed) exit 0 ;;
          *) exit 1 ;;
        esac
