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

      # A job for a label that no runner has would stay in the queue for a day.
      - name: List the clusters that have a label
        id: list
        run: |
          ./resolver.pyz list clusters --config configs/runners.yaml --format json > "$RUNNER_TEMP/list.json"
          names=$(jq -c '[.clusters[] | select(.label) | .cluster]' "$RUNNER_TEMP/list.json")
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

  # All pull requests and sweeps share 1,000 requests to GitHub an hour, so the inventories become one artifact.
  # This job does not need `write`, since one cluster that is busy or offline would hold it up for a day.
  collect:
    needs: clusters
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      actions: read
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - name: Wait for the clusters, for 40 minutes at most
        run: |
          ended='all(.jobs[] | select(.name | startswith("write")); .status == "completed")'
          for _ in {1..20}; do
            sleep 120
            test "$(gh run view "$GITHUB_RUN_ID" --json jobs --jq "$ended")" != true || break
          done

      # A fork's branch may have this one's name, so runs for pull requests do not count.
      - name: Take each cluster's newest inventory from the last seven runs
        run: |
          mkdir inventories
          own='map(select(.event == "schedule" or .event == "workflow_dispatch"))[:7] | reverse[].databaseId'
          runs=$(gh run list --workflow cluster-inventory.yml --branch "$GITHUB_REF_NAME" --json databaseId,event --jq "$own")
          for run in $runs; do
            gh run download "$run" --pattern 'inventory-*' --dir "$run" || continue
            cp -r "$run/." inventories
          done

      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: inventories
          path: inventories
          if-no-files-found: error
          overwrite: true
          retention-days: 14
