name: bisect-vram
description: Measure a matrix of versions against the last run, bisect what rose, and upload the report
branding:
  icon: activity
  color: orange

inputs:
  matrix:
    description: A matrix file, or smoke, known-bugs or nightly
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
    description: More arguments for `bisect-vram matrix`, one a line
    default: ""
  open-issues:
    description: "true to open an issue, once, for each regression. The token needs `issues: write`."
    default: "false"
  token:
    description: For opening issues
    default: ${{ github.token }}
  python-version:
    description: The Python that runs bisect-vram
    default: "3.11"

outputs:
  exit-code:
    description: 0 passed, 1 a new regression or a broken budget, 2 bad input, 125 no answer
    value: ${{ steps.run.outputs.code }}
  folder:
    description: Holds result.json, report.html, report.md and junit.xml
    value: ${{ steps.install.outputs.out }}
  report-url:
    description: The uploaded folder
    value: ${{ steps.upload.outputs.artifact-url }}

# Inputs reach the shell only as variables, so none of them can become a command.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}

    - id: install
      name: Install bisect-vram
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        SHARD: ${{ inputs.shard }}
      run: |
        if [[ ! $NAME =~ ^[A-Za-z0-9_-]+$ || ! $SHARD =~ ^([0-9]+/[0-9]+)?$ ]]; then
          echo "::error::name takes letters, digits, - and _, and shard is written I/N."
          exit 2
        fi
        python -m venv --clear "$RUNNER_TEMP/bisect-vram"
        "$RUNNER_TEMP/bisect-vram/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        rm -rf ".bisect-vram/$NAME"
        {
          echo "out=$RUNNER_TEMP/bisect-vram/report"
          echo "label=bisect-vram.$NAME${SHARD:+.shard-${SHARD/\//-of-}}"
          echo "cache=$("$RUNNER_TEMP/bisect-vram/bin/bisect-vram" cache dir)"
        } >> "$GITHUB_OUTPUT"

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
      if: inputs.merge != 'true'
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
        "$RUNNER_TEMP/bisect-vram/bin/bisect-vram" "${words[@]}" "--out=$OUT" || code=$?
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

    - id: upload
      name: Upload the report
      if: steps.run.outputs.written == 'true'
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
        env -u GITHUB_STEP_SUMMARY "$RUNNER_TEMP/bisect-vram/bin/bisect-vram" report "$OUT" \
          "--open-issues=$GITHUB_REPOSITORY" "--report-url=$URL" > /dev/null

    - id: verdict
      name: Give the verdict
      shell: bash
      env:
        CODE: ${{ steps.run.outputs.code }}
        SHARD: ${{ inputs.shard }}
        WRITTEN: ${{ steps.run.outputs.written }}
      run: |
        # A shard that wrote its result has done its part.
        [[ -n $SHARD && $WRITTEN == true ]] || exit "$CODE"
