name: belay
description: Runs commands written for an Ascend NPU on the runner's CPU, under belay's checker

inputs:
  run:
    description: The commands, for bash
    required: true
  client:
    description: pytorch or vllm, to run them in a Python environment with that client
    default: ""
  version:
    description: The client's version
    default: ""
  requirements:
    description: A file of more packages for that environment
    default: ""
  options:
    description: More options for `belay run`, such as --chip 310P
    default: ""
  upload:
    description: Whether to show the findings as annotations, which needs `security-events` write
    default: "true"

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action.sh"'
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_CLIENT: ${{ inputs.client }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_REQUIREMENTS: ${{ inputs.requirements }}
        INPUT_OPTIONS: ${{ inputs.options }}
    - if: ${{ !cancelled() && inputs.upload == 'true' }}
      uses: github/codeql-action/upload-sarif@v3
      with:
        sarif_file: ${{ runner.temp }}/belay.sarif
        category: belay
