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
    description: For a pull request, the repros, one a line. The default is [tool.bisect-vram], else the canonical ones.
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
  token:
    description: For opening issues, for the comment, and for fetching the base of a pull request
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
    value: ${{ steps.install.outputs.out }}
  report-url:
    description: The uploaded folder
    value: ${{ steps.upload.outputs.artifact-url }}

# Inputs and branch names reach the shell only as variables, so none of them can become a command.
runs:
  using: composite
  steps:
    - id: check
      name: Check the inputs
      shell: bash
      env:
        MODE: ${{ inputs.mode }}
        NAME: ${{ inputs.name }}
        SHARD: ${{ inputs.shard }}
        MERGE: ${{ inputs.merge }}
        ISSUES: ${{ inputs.open-issues }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        [[ $MODE == matrix || $MODE == pull-request ]] || refuse "mode is matrix or pull-request."
        [[ $NAME =~ ^[A-Za-z0-9_-]+$ && $SHARD =~ ^([0-9]+/[0-9]+)?$ ]] ||
          refuse "name takes letters, digits, - and _, and shard is written I/N."
        [[ $MODE == pull-request ]] || exit 0
        [[ -z $SHARD && $MERGE != true && $ISSUES != true ]] || refuse "shard, merge and open-issues are for a matrix."
        [[ $GITHUB_EVENT_NAME == pull_request ]] ||
          refuse "This mode runs the pull request's code, so it is for the pull_request event alone: others hold secrets."

    # The job's later steps keep their own Python.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install bisect-vram
      shell: bash
      env:
        MODE: ${{ inputs.mode }}
        NAME: ${{ inputs.name }}
        SHARD: ${{ inputs.shard }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home=$RUNNER_TEMP/bisect-vram
        # That Python finds its own library only through this variable, so a wrapper sets it for the later steps.
        export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        "$PYTHON" -I -m venv --clear "$home"
        "$home/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$LD_LIBRARY_PATH" "$home/bin/bisect-vram" > "$home/run"
        chmod +x "$home/run"
        label=bisect-vram.$NAME.pull-request
        if [[ $MODE == matrix ]]; then
          label=bisect-vram.$NAME${SHARD:+.shard-${SHARD/\//-of-}}
          rm -rf ".bisect-vram/$NAME"
        fi
        printf '%s\n' "out=$home/report" "label=$label" "cache=$("$home/run" cache dir)" >> "$GITHUB_OUTPUT"

    # Environments are left out: they are larger than the cache allows. A self-hosted runner keeps them on its disk.
    - name: Restore measurements
      if: inputs.merge != 'true' && runner.environment == 'github-hosted'
      uses: actions/cache/restore@v5
      with:
        path: |
          ${{ steps.install.outputs.cache }}/*/measurements
          ${{ steps.install.outputs.cache }}/*/resolutions
        key: ${{ steps.install.outputs.label }}.measurements.${{ github.run_id }}.${{ github.run_attempt }}
        restore-keys: ${{ steps.install.outputs.label }}.measurements.

    - name: Restore the baseline
      if: inputs.mode == 'matrix' && inputs.merge != 'true'
      uses: actions/cache/restore@v5
      with:
        path: .bisect-vram/${{ inputs.name }}/baseline
        key: bisect-vram.${{ inputs.name }}.baseline.${{ github.run_id }}.${{ github.run_attempt }}
        restore-keys: bisect-vram.${{ inputs.name }}.baseline.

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
        STATE: .bisect-vram/${{ inputs.name }}
        OUT: ${{ steps.install.outputs.out }}
      run: |
        if [[ $MERGE == true ]]; then
          # A lone shard is downloaded without a folder of its own.
          mapfile -t saved < <(find "$STATE/shards" -maxdepth 2 -name result.json)
          words=(report "${saved[@]}")
        else
          [[ $MATRIX != -* ]] || MATRIX=./$MATRIX
          words=(matrix "$MATRIX" "--device=$DEVICE")
          [[ -z $SHARD ]] || words+=("--shard=$SHARD")
          if [[ -f $STATE/baseline/result.json ]]; then
            words+=("--baseline=$STATE/baseline")
          else
            echo "::notice::There is no baseline yet, so this run cannot find a regression. It becomes the baseline."
          fi
          while read -r word; do
            [[ -z $word ]] || words+=("$word")
          done <<< "$ARGUMENTS"
        fi
        code=0
        "$RUNNER_TEMP/bisect-vram/run" "${words[@]}" "--out=$OUT" || code=$?
        [[ -f $OUT/result.json ]] && written=true || written=false
        # Only a whole night that gave an answer is compared with by the next.
        whole=false
        if [[ $written == true && $code -le 1 && -z $SHARD ]] && grep -q '"shards": \[\]' "$OUT/result.json"; then
          whole=true
          rm -rf "$STATE/baseline"
          mkdir -p "$STATE"
          cp -r "$OUT" "$STATE/baseline"
        fi
        printf '%s\n' "code=$code" "written=$written" "whole=$whole" >> "$GITHUB_OUTPUT"

    # The base is fetched, and both sides are given their names, in a copy: the job's own checkout stays as it is.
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
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        cd -- "$FOLDER"
        [[ -d .git ]] || refuse "There is no checkout: run actions/checkout first, or set path."
        settings=$(git config --list)
        if grep -qiE '^(http\..*extraheader|core\.sshcommand)=.|^remote\..*url=https?://[^/]*@' <<< "$settings" ||
          compgen -G "$RUNNER_TEMP/git-credentials-*" > /dev/null; then
          advice="git holds a token that the pull request's code could read. Give actions/checkout persist-credentials: false."
          [[ $FORK != true ]] || refuse "$advice"
          echo "::warning::$advice Until then, pull requests from forks are refused."
        fi

        copy=$RUNNER_TEMP/bisect-vram/checkout/${PWD##*/}
        mkdir -p "$copy"
        cp -a --reflink=auto . "$copy"
        cd "$copy"
        fetch() {
          local key=http.$GITHUB_SERVER_URL/.extraheader # An empty value drops any that the checkout left.
          GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=$key GIT_CONFIG_VALUE_0='' GIT_CONFIG_KEY_1=$key \
            GIT_CONFIG_VALUE_1="AUTHORIZATION: basic $(printf 'x-access-token:%s' "$TOKEN" | base64 -w0)" \
            git -c gc.auto=0 fetch --quiet --no-tags --no-recurse-submodules "$@"
        }
        head=$(git rev-parse HEAD)
        if [[ $head == "$HEAD_COMMIT" ]]; then
          [[ ! -f .git/shallow ]] || fetch --unshallow origin "$BASE_COMMIT" "$head"
          git cat-file -e "$BASE_COMMIT" 2> /dev/null || fetch origin "$BASE_COMMIT"
          base=$(git merge-base "$BASE_COMMIT" "$head")
        elif [[ $head == "$GITHUB_SHA" ]]; then
          # GitHub's trial merge. A shallow clone hides its parents from all but the commit's own text.
          base=$(git cat-file commit HEAD | sed -n '2s/^parent //p')
          git cat-file -e "$base" 2> /dev/null || fetch --depth=1 origin "$base"
        else
          refuse "The checkout is not of this pull request: leave out the ref of actions/checkout."
        fi
        name=$GITHUB_HEAD_REF
        [[ $FORK != true ]] || name=${OWNER//[^A-Za-z0-9_-]/_}/$name
        git update-ref "refs/heads/$GITHUB_BASE_REF" "$base"
        git update-ref "refs/remotes/origin/$GITHUB_BASE_REF" "$base"
        git update-ref "refs/proposed/$name" "$head"
        printf '%s\n' "folder=$copy" "base=refs/heads/$GITHUB_BASE_REF" "head=refs/proposed/$name" >> "$GITHUB_OUTPUT"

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
        OUT: ${{ steps.install.outputs.out }}
        GITHUB_TOKEN: "" # The workflow may have set these for every step.
        GH_TOKEN: ""
      run: |
        words=(compare "$BASE" "$HEAD" "--device=$DEVICE" "--out=$OUT")
        while read -r word; do
          [[ -z $word ]] || words+=("--repro=$word")
        done <<< "$REPROS"
        while read -r word; do
          [[ -z $word ]] || words+=("$word")
        done <<< "$ARGUMENTS"
        # The pull request's code gets no token of GitHub's under any name, nor the files that steer later steps.
        hidden=(-u GITHUB_ENV -u GITHUB_PATH -u GITHUB_OUTPUT -u GITHUB_STATE)
        for name in $(compgen -e); do
          if [[ $name == ACTIONS_*TOKEN || ${!name} =~ (gh[pousr]|github_pat)_[A-Za-z0-9_.-]{20} ]]; then
            hidden+=(-u "$name")
          fi
        done
        # Nor is what it prints taken for a command to the runner.
        pause=$(od -An -N16 -tx8 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$pause"
        code=0
        (cd "$FOLDER" && exec env "${hidden[@]}" "$RUNNER_TEMP/bisect-vram/run" "${words[@]}") 2>&1 || code=$?
        printf '\n::%s::\n' "$pause"
        [[ -f $OUT/result.json ]] && written=true || written=false
        printf '%s\n' "code=$code" "written=$written" >> "$GITHUB_OUTPUT"

    - id: upload
      name: Upload the report
      if: steps.run.outputs.written == 'true' || steps.compare.outputs.written == 'true'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.install.outputs.label }}
        path: ${{ steps.install.outputs.out }}
        overwrite: true

    - name: Save the baseline
      if: steps.run.outputs.whole == 'true'
      uses: actions/cache/save@v5
      with:
        path: .bisect-vram/${{ inputs.name }}/baseline
        key: bisect-vram.${{ inputs.name }}.baseline.${{ github.run_id }}.${{ github.run_attempt }}

    - name: Save measurements
      if: always() && steps.install.outcome == 'success' && inputs.merge != 'true' && runner.environment == 'github-hosted'
      uses: actions/cache/save@v5
      with:
        path: |
          ${{ steps.install.outputs.cache }}/*/measurements
          ${{ steps.install.outputs.cache }}/*/resolutions
        key: ${{ steps.install.outputs.label }}.measurements.${{ github.run_id }}.${{ github.run_attempt }}

    - id: issues
      name: Open issues
      if: inputs.open-issues == 'true' && inputs.shard == '' && steps.run.outputs.written == 'true'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        OUT: ${{ steps.install.outputs.out }}
        URL: ${{ steps.upload.outputs.artifact-url }}
      run: |
        # The step summary is written already.
        env -u GITHUB_STEP_SUMMARY "$RUNNER_TEMP/bisect-vram/run" report "$OUT" \
          "--open-issues=$GITHUB_REPOSITORY" "--report-url=$URL" > /dev/null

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
        OUT: ${{ steps.install.outputs.out }}
        URL: ${{ steps.upload.outputs.artifact-url }}
      run: |
        env -u GITHUB_STEP_SUMMARY "$RUNNER_TEMP/bisect-vram/run" report "$OUT" \
          "--comment=$GITHUB_REPOSITORY#$NUMBER" "--comment-name=$NAME" "--report-url=$URL" > /dev/null ||
          echo "::warning::The comment could not be written. The step summary has the report."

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
