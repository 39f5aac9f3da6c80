name: bisect-vram
description: Check a pull request, or a nightly matrix of versions, for GPU memory regressions, and upload the report
branding:
  icon: activity
  color: orange

inputs:
  mode:
    description: matrix, or pull-request to compare a pull request with its base
    default: matrix
  repro:
    description: For a pull request, the repros, one a line. The default is [tool.bisect-vram], else the built-in ones.
    default: ""
  path:
    description: For a pull request, the folder that it is checked out in
    default: .
  comment:
    description: "true to keep one comment on the pull request, unless it is a fork's. The token needs `pull-requests: write`."
    default: "false"
  matrix:
    description: A matrix file, or smoke, known-bugs, nightly or nightly-main
    default: nightly
  name:
    description: Keeps apart the baselines, caches and artifacts of several uses. Give each matrix and device its own.
    default: nightly
  device:
    description: auto, cuda[:N] or virtual[:CARD]
    default: auto
  shard:
    description: I/N, to measure one part. A later job with `merge` gives the verdict.
    default: ""
  merge:
    description: true to measure nothing, and merge this workflow run's shards
    default: "false"
  arguments:
    description: More arguments for `bisect-vram matrix` or `compare`, one a line
    default: ""
  open-issues:
    description: "true to open an issue, once, for each regression. The token needs `issues: write`."
    default: "false"
  history-branch:
    description: >-
      The branch that keeps a matrix's baseline and history. The action makes it, for which the token needs `contents: write`.
      With "", they are kept in the cache alone, which expires.
    default: bisect-vram-history
  token:
    description: For the history's branch, for opening issues, for the comment, and for fetching the base of a pull request
    default: ${{ github.token }}
  python-version:
    description: The Python that runs bisect-vram
    default: "3.11"

outputs:
  exit-code:
    description: 0 passed, 1 a new regression or a broken budget, 2 bad input, 125 no answer
    value: ${{ steps.run.outputs.code || steps.compare.outputs.code }}
  folder:
    description: Holds result.json, report.html, report.md and, for a matrix, junit.xml
    value: ${{ steps.check.outputs.out }}
  history-folder:
    description: For a matrix that is not a shard, holds index.html, feed.xml and findings.json of all its nights
    value: ${{ steps.keep.outputs.folder }}
  report-url:
    description: The uploaded folder
    value: ${{ steps.upload.outputs.artifact-url }}

# The steps are in bisect_vram/action/. Inputs and branch names reach them only as variables, so none can become a command.
runs:
  using: composite
  steps:
    # uv has a Python for any Linux. Neither step looks in the checkout, where a fork could steer them.
    - id: uv
      uses: astral-sh/setup-uv@v7
      env:
        UV_NO_MODIFY_PATH: "1" # The job's later steps keep their own Python and uv.
      with:
        working-directory: ${{ runner.temp }}
        enable-cache: false
        ignore-empty-workdir: true
        add-problem-matchers: false
        github-token: ${{ github.server_url == 'https://github.com' && github.token || '' }}

    - id: install
      name: Install bisect-vram
      shell: bash
      env:
        UV_PROGRAM: ${{ steps.uv.outputs.uv-path }}
        VERSION: ${{ inputs.python-version }}
      run: |
        cd "$RUNNER_TEMP"
        "$UV_PROGRAM" venv --quiet --clear --no-project "--python=${VERSION%.x}" bisect-vram
        "$UV_PROGRAM" pip install --quiet --python=bisect-vram/bin/python "$GITHUB_ACTION_PATH"

    - id: check
      name: Check the inputs
      shell: bash
      env:
        MODE: ${{ inputs.mode }}
        NAME: ${{ inputs.name }}
        SHARD: ${{ inputs.shard }}
        MERGE: ${{ inputs.merge }}
        ISSUES: ${{ inputs.open-issues }}
        BRANCH: ${{ inputs.history-branch }}
      run: '"$RUNNER_TEMP/bisect-vram/bin/python" -I -m bisect_vram.action check'

    # Environments are left out: they are larger than the cache allows. A self-hosted runner keeps them on its disk.
    - name: Restore measurements
      if: inputs.merge != 'true' && runner.environment == 'github-hosted'
      uses: actions/cache/restore@v5
      with:
        path: |
          ${{ steps.check.outputs.cache }}/*/measurements
          ${{ steps.check.outputs.cache }}/*/resolutions
        key: ${{ steps.check.outputs.label }}.measurements.${{ github.run_id }}.${{ github.run_attempt }}
        restore-keys: ${{ steps.check.outputs.label }}.measurements.

    # A re-run is compared with the baseline that its first attempt had, and not with that attempt's own result.
    - id: baseline
      name: Restore the baseline
      if: inputs.mode == 'matrix'
      uses: actions/cache/restore@v5
      with:
        path: .bisect-vram/${{ inputs.name }}/baseline
        key: bisect-vram.${{ inputs.name }}.before.${{ github.run_id }}.baseline
        restore-keys: bisect-vram.${{ inputs.name }}.baseline.

    - id: recall
      name: Recall the baseline from its branch
      if: >-
        inputs.mode == 'matrix' && inputs.merge != 'true' && inputs.history-branch != '' &&
        steps.baseline.outputs.cache-hit != 'true'
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        BRANCH: ${{ inputs.history-branch }}
        TOKEN: ${{ inputs.token }}
      run: '"$RUNNER_TEMP/bisect-vram/bin/python" -I -m bisect_vram.action recall'

    - name: Keep that baseline for a re-run
      if: inputs.mode == 'matrix' && inputs.merge != 'true' && steps.baseline.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: .bisect-vram/${{ inputs.name }}/baseline
        key: bisect-vram.${{ inputs.name }}.before.${{ github.run_id }}.baseline

    - name: Download the shards
      if: inputs.merge == 'true'
      uses: actions/download-artifact@v7
      with:
        pattern: bisect-vram.${{ inputs.name }}.shard-*
        path: .bisect-vram/${{ inputs.name }}/shards

    - id: run
      name: Measure or merge
      if: inputs.mode == 'matrix'
      shell: bash
      env:
        MATRIX: ${{ inputs.matrix }}
        DEVICE: ${{ inputs.device }}
        SHARD: ${{ inputs.shard }}
        MERGE: ${{ inputs.merge }}
        ARGUMENTS: ${{ inputs.arguments }}
        NAME: ${{ inputs.name }}
      run: '"$RUNNER_TEMP/bisect-vram/bin/python" -I -m bisect_vram.action run'

    - id: sides
      name: Find the base
      if: inputs.mode == 'pull-request'
      shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        TOKEN: ${{ inputs.token }}
        FORK: ${{ github.event.pull_request.head.repo.full_name != github.repository }}
        OWNER: ${{ github.event.pull_request.head.user.login }}
        BASE_COMMIT: ${{ github.event.pull_request.base.sha }}
        HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
      run: '"$RUNNER_TEMP/bisect-vram/bin/python" -I -m bisect_vram.action sides'

    - id: compare
      name: Compare with the base
      if: inputs.mode == 'pull-request'
      shell: bash
      env:
        FOLDER: ${{ steps.sides.outputs.folder }}
        BASE: ${{ steps.sides.outputs.base }}
        HEAD: ${{ steps.sides.outputs.head }}
        REPROS: ${{ inputs.repro }}
        DEVICE: ${{ inputs.device }}
        ARGUMENTS: ${{ inputs.arguments }}
        GITHUB_TOKEN: "" # The workflow may have set these for every step.
        GH_TOKEN: ""
      run: '"$RUNNER_TEMP/bisect-vram/bin/python" -I -m bisect_vram.action compare'

    - id: upload
      name: Upload the report
      if: steps.run.outputs.written == 'true' || steps.compare.outputs.written == 'true'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.check.outputs.label }}
        path: ${{ steps.check.outputs.out }}
        overwrite: true

    - id: keep
      name: Add the night to the history
      if: inputs.shard == '' && steps.run.outputs.written == 'true'
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        BRANCH: ${{ inputs.history-branch }}
        TOKEN: ${{ inputs.token }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        WHOLE: ${{ steps.run.outputs.whole }}
      run: '"$RUNNER_TEMP/bisect-vram/bin/python" -I -m bisect_vram.action keep'

    - name: Upload the history
      if: steps.keep.outputs.built == 'true'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.check.outputs.label }}.history
        path: ${{ steps.keep.outputs.folder }}
        overwrite: true

    - name: Save the baseline
      if: steps.run.outputs.whole == 'true'
      uses: actions/cache/save@v5
      with:
        path: .bisect-vram/${{ inputs.name }}/baseline
        key: bisect-vram.${{ inputs.name }}.baseline.${{ github.run_id }}.${{ github.run_attempt }}

    - name: Save measurements
      if: always() && steps.check.outcome == 'success' && inputs.merge != 'true' && runner.environment == 'github-hosted'
      uses: actions/cache/save@v5
      with:
        path: |
          ${{ steps.check.outputs.cache }}/*/measurements
          ${{ steps.check.outputs.cache }}/*/resolutions
        key: ${{ steps.check.outputs.label }}.measurements.${{ github.run_id }}.${{ github.run_attempt }}

    - id: issues
      name: Open issues
      if: inputs.open-issues == 'true' && inputs.shard == '' && steps.run.outputs.written == 'true'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        URL: ${{ steps.upload.outputs.artifact-url }}
      run: '"$RUNNER_TEMP/bisect-vram/bin/python" -I -m bisect_vram.action issues'

    # A fork's code has run on this machine by now, so no later step is handed the token.
    - id: comment
      name: Comment
      if: >-
        inputs.comment == 'true' && steps.compare.outputs.written == 'true' &&
        github.event.pull_request.head.repo.full_name == github.repository
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        NAME: ${{ inputs.name }}
        URL: ${{ steps.upload.outputs.artifact-url }}
      run: '"$RUNNER_TEMP/bisect-vram/bin/python" -I -m bisect_vram.action comment'

    - id: verdict
      name: Give the verdict
      shell: bash
      env:
        CODE: ${{ steps.run.outputs.code || steps.compare.outputs.code }}
        SHARD: ${{ inputs.shard }}
        WRITTEN: ${{ steps.run.outputs.written }}
      run: |
        # A shard that wrote its result has done its part.
        [[ -n $SHARD && $WRITTEN == true ]] || exit "$CODE"
