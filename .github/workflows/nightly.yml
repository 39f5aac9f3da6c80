name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two nights at once would share a baseline, and could each open the same issue.
concurrency:
  group: bisect-vram-nightly

env:
  # nightly surveys the latest releases, and nightly-main the default branches. Each keeps a baseline of its own.
  MATRIX: ${{ vars.BISECT_VRAM_MATRIX || 'nightly' }}

jobs:
  # Every shard must see the same releases, whenever it starts.
  clock:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      now: ${{ steps.clock.outputs.now }}
    steps:
      - id: clock
        run: echo "now=$(date -u +%Y-%m-%dT%H:%M:%SZ)" >> "$GITHUB_OUTPUT"

  shard:
    needs: clock
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Make room for the one CUDA build of torch that all environments share
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Install libGL, for sd-scripts
        run: sudo apt-get update && sudo apt-get install -y libgl1
      - uses: ./
        with:
          matrix: ${{ env.MATRIX }}
          name: ${{ env.MATRIX }}
          device: virtual
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          arguments: --as-of=${{ needs.clock.outputs.now }}

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # Only jobs that run none of the measured packages may write.
    permissions:
      contents: write
      issues: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          name: ${{ env.MATRIX }}
          merge: true
          open-issues: ${{ vars.BISECT_VRAM_OPEN_ISSUES == 'true' }}

  # Runs only where the variable is true. The repository's Pages must have GitHub Actions as their source.
  pages:
    needs: report
    if: ${{ !cancelled() && vars.BISECT_VRAM_PAGES == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: bisect-vram.${{ env.MATRIX }}.history
          path: site
      - uses: actions/upload-pages-artifact@v4
        with:
          name: pages-${{ github.run_attempt }}
          path: site
      - id: deploy
        uses: actions/deploy-pages@v4
        with:
          artifact_name: pages-${{ github.run_attempt }}

  # Runs only where the variable names the label of a runner with a card.
  physical:
    if: vars.BISECT_VRAM_GPU_RUNNER != ''
    runs-on: ${{ vars.BISECT_VRAM_GPU_RUNNER }}
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          matrix: ${{ env.MATRIX }}
          name: ${{ env.MATRIX }}-physical
          device: cuda
          shard: 1/1

  physical-report:
    needs: physical
    if: ${{ !cancelled() && vars.BISECT_VRAM_GPU_RUNNER != '' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          name: ${{ env.MATRIX }}-physical
          merge: true
