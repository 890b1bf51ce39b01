name: agentproof
description: Run a patch's requirements before and after it, and block what the evidence does not support.

inputs:
  setup:
    description: >-
      Bash commands that install the project's dependencies. They are the patch's code, so they belong here and not
      in an earlier step: here they run after the token's only use.
    default: ""
  python:
    description: The interpreter that has the project's dependencies, by name or by a path from working-directory.
    default: python
  working-directory:
    description: The project's folder, where it is not the top of the repository.
    default: "."
  report-only:
    description: With true, write the same report and let the job pass.
    default: "false"
  holdout:
    description: A folder of contracts from outside the repository.
    default: ""
  args:
    description: More arguments for `agentproof check`, separated by white space.
    default: ""
  browser:
    description: Whether to install Chromium. With auto, it is installed where a contract has a `goto`.
    default: auto
  extras:
    description: Extras of the tool, separated by commas, such as sql.
    default: ""
  packages:
    description: Packages that contracts/conftest.py imports, separated by white space.
    default: ""
  github-token:
    description: Reads the pull request's reviews and comments.
    default: ${{ github.token }}
  artifact-name:
    description: The name of the uploaded evidence. Empty uploads nothing.
    default: agentproof

outputs:
  result:
    description: proven, unproven, needs_approval or failed. Empty where the check could not start.
    value: ${{ steps.evidence.outputs.result }}
  approval:
    description: The digest that approves every edit and known failure of this run.
    value: ${{ steps.evidence.outputs.approval }}
  evidence:
    description: The folder that holds report.json and report.html.
    value: ${{ steps.evidence.outputs.folder }}

runs:
  using: composite
  steps:
    - id: interpreter
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.12"
        update-environment: false

    # An environment of its own, and -I throughout: no sitecustomize.py, editable install or module of the patch loads.
    - id: tool
      name: Install agentproof
      shell: bash
      env:
        INTERPRETER: ${{ steps.interpreter.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
        PACKAGES: ${{ inputs.packages }}
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/agentproof.XXXXXX")
        "$INTERPRETER" -I -m venv "$folder/venv"
        python=$folder/venv/bin/python
        [ -e "$python" ] || python=$folder/venv/Scripts/python.exe
        read -r -d '' -a packages <<< "$PACKAGES" || true
        cd "$GITHUB_ACTION_PATH"
        "$python" -I -m pip install --quiet --disable-pip-version-check ".${EXTRAS:+[$EXTRAS]}" "${packages[@]}"
        printf 'python=%s\nreport=%s\n' "$python" "$folder/report.json" >> "$GITHUB_OUTPUT"

    # A process can read its ancestors' environment, so the one that has the token ends before the patch's first starts.
    - id: approvals
      name: Read the approvals
      shell: bash
      env:
        TOOL: ${{ steps.tool.outputs.python }}
        AGENTPROOF_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        found=$("$TOOL" -I -m pytest_agentproof approvals)
        echo "found=$found" >> "$GITHUB_OUTPUT"

    - id: browser
      name: Install Chromium
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOL: ${{ steps.tool.outputs.python }}
        WANTED: ${{ inputs.browser }}
        HOLDOUT: ${{ inputs.holdout }}
      run: |
        # The first parent too: a contract that the patch removes is still run.
        uses_a_page() {
          git grep --quiet --word-regexp goto HEAD -- ':(icase)*.yaml' ':(icase)*.yml' ||
            git grep --quiet --word-regexp goto HEAD^ -- ':(icase)*.yaml' ':(icase)*.yml' 2> /dev/null ||
            { [ -n "$HOLDOUT" ] && grep -rqw goto -- "$HOLDOUT"; }
        }
        if [ "$WANTED" = true ] || { [ "$WANTED" = auto ] && uses_a_page; }; then
          "$TOOL" -I -m playwright install --with-deps --only-shell chromium
        fi

    # Noted now, since setup could move HEAD.
    - id: checkout
      name: Note the commit
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        commit=$(git rev-parse --verify HEAD)
        echo "commit=$commit" >> "$GITHUB_OUTPUT"

    - id: setup
      name: Set up the project
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SETUP: ${{ inputs.setup }}
        # Blanked here and below, in case the workflow sets them for the whole job.
        AGENTPROOF_GITHUB_TOKEN: ""
        GITHUB_TOKEN: ""
        GH_TOKEN: ""
      run: eval "$SETUP"

    - id: check
      name: Prove the patch
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOL: ${{ steps.tool.outputs.python }}
        REPORT: ${{ steps.tool.outputs.report }}
        COMMIT: ${{ steps.checkout.outputs.commit }}
        PROJECT_PYTHON: ${{ inputs.python }}
        REPORT_ONLY: ${{ inputs.report-only }}
        HOLDOUT: ${{ inputs.holdout }}
        ARGS: ${{ inputs.args }}
        AGENTPROOF_APPROVALS: ${{ steps.approvals.outputs.found }}
        AGENTPROOF_GITHUB_TOKEN: ""
        GITHUB_TOKEN: ""
        GH_TOKEN: ""
      run: |
        if ! python=$(command -v -- "$PROJECT_PYTHON"); then
          echo "::error::There is no '$PROJECT_PYTHON' here. Add actions/setup-python, or correct the input 'python'."
          exit 4
        fi
        [[ $python == /* ]] || python=$PWD/$python
        read -r -d '' -a options <<< "$ARGS" || true
        [ "$REPORT_ONLY" != true ] || options+=(--report-only)
        [ -z "$HOLDOUT" ] || options+=(--holdout "$HOLDOUT")
        exec 2>&1 # one stream, so that the app's words stay between the lines that shield them
        # The commit, and not the working tree: what setup left lying about is no part of the patch.
        exec "$TOOL" -I -m pytest_agentproof check --head "$COMMIT" --python "$python" --json "$REPORT" "${options[@]}"

    - id: evidence
      name: Find the evidence
      if: ${{ !cancelled() && steps.tool.outputs.report }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOL: ${{ steps.tool.outputs.python }}
        REPORT: ${{ steps.tool.outputs.report }}
      run: |
        [ -e "$REPORT" ] || exit 0
        "$TOOL" -I -X utf8 - "$REPORT" "$(git rev-parse --show-toplevel)" >> "$GITHUB_OUTPUT" << 'PYTHON'
        import json, pathlib, sys
        report = json.loads(pathlib.Path(sys.argv[1]).read_bytes())
        folder = pathlib.Path(sys.argv[2], report["project"], ".agentproof", "runs", report["run"])
        print(f"result={report['result']}\napproval={report['approval'] or ''}\nfolder={folder}")
        PYTHON

    - name: Upload the evidence
      if: ${{ !cancelled() && steps.evidence.outputs.folder && inputs.artifact-name }}
      continue-on-error: true # a full quota, or an Enterprise Server, must not block a proven patch
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.evidence.outputs.folder }}
        include-hidden-files: true
        overwrite: true
