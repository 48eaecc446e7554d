# Checks a pull request before a GPU is booked. It needs only the resolver.pyz of this repository.
name: Runner config

on:
  pull_request:
    paths:
      - resolver.pyz
      - configs/runners.yaml
      - configs/*-master.yaml
      - configs/audit-baseline.txt
      - runners/**
      - benchmarks/**
      - .github/workflows/runner-config.yml

# The job runs the pull request's own code. Give it no secret, and never run it on pull_request_target.
permissions:
  contents: read
  actions: read  # For the inventories.

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          fetch-depth: 2  # The merge commit and the base.
          persist-credentials: false

      # This step has the token, so it comes before any of the pull request's code runs.
      - name: Fetch the inventories of the last nights
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          mkdir "$RUNNER_TEMP/inventories"
          own='map(select(.event == "schedule" or .event == "workflow_dispatch"))[:7][].databaseId'
          runs=$(gh run list --workflow cluster-inventory.yml --branch "$BRANCH" --json databaseId,event --jq "$own") ||
            echo "The runs of cluster-inventory.yml cannot be listed."
          for run in $runs; do
            gh run download "$run" --dir "$RUNNER_TEMP/inventories/$run" || echo "Run $run gave no inventory."
          done

      - name: Validate the config
        id: validate
        run: ./resolver.pyz validate configs/runners.yaml

      - name: Show which jobs launch differently
        # A change is for the reviewer to judge, so status 1 does not fail this step.
        run: |
          status=0
          ./resolver.pyz diff --since HEAD^ --format markdown > "$RUNNER_TEMP/diff.md" || status=$?
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
          test "$status" -le 1 && test -s "$RUNNER_TEMP/diff.md"

      - name: Fetch srt-slurm, which holds srtctl and some of the recipes
        id: fetch
        if: ${{ !cancelled() && steps.validate.outcome == 'success' }}
        run: git clone --quiet --no-checkout https://github.com/NVIDIA/srt-slurm.git "$RUNNER_TEMP/srt-slurm"

      # --ask-srtctl runs code of this clone, which has NVIDIA's own branches and tags alone. A revision that a
      # pull request names in a fork is never fetched. Like the launchers, that code must find no secret here.
      # The benchmark scripts are checked with the ShellCheck that GitHub's runners have.
      - name: Plan every job
        if: ${{ !cancelled() && steps.fetch.outcome == 'success' }}
        env:
          REGISTRIES: --ask-registries  # Without this line, no registry is asked whether the images exist.
        run: |
          options=(--srt-slurm "$RUNNER_TEMP/srt-slurm" --ask-srtctl --format github)
          options+=(--inventory "$RUNNER_TEMP/inventories" ${REGISTRIES:+"$REGISTRIES"})
          test ! -f configs/audit-baseline.txt || options+=(--baseline configs/audit-baseline.txt)
          ./resolver.pyz audit configs/*-master.yaml "${options[@]}"
