# Writes down each night what every cluster's disks hold. runner-config.yml checks pull requests against that.
name: Cluster inventory

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  clusters:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false

      - name: List the clusters
        id: list
        run: |
          ./resolver.pyz list clusters --config configs/runners.yaml --format json > "$RUNNER_TEMP/list.json"
          names=$(jq -c '[.clusters[].cluster]' "$RUNNER_TEMP/list.json")
          echo "names=$names" >> "$GITHUB_OUTPUT"

  write:
    needs: clusters
    strategy:
      fail-fast: false
      matrix:
        cluster: ${{ fromJSON(needs.clusters.outputs.names) }}
    runs-on: cluster:${{ matrix.cluster }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          path: inventory  # The workspace itself may hold what a benchmark left as root.
          sparse-checkout: configs
          persist-credentials: false

      - name: Check the cluster, and write its inventory
        working-directory: inventory
        env:
          CLUSTER: ${{ matrix.cluster }}
        run: |
          ./resolver.pyz doctor --config configs/runners.yaml --cluster "$CLUSTER" --nodes ALL --timeout 120 \
            --write-inventory "$RUNNER_TEMP/inventory.json"

      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}  # The inventory is written also when a check fails.
        with:
          name: inventory-${{ matrix.cluster }}
          path: ${{ runner.temp }}/inventory.json
          if-no-files-found: error
          overwrite: true
          retention-days: 14
