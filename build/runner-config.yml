# Says what a pull request does to the jobs, and whether it breaks any, before a GPU is booked.
name: Runner config

# No `paths`: a job may depend on any file, such as a workflow, a module of the generator or a submodule.
on: pull_request

# The job runs the pull request's own code. Give it no secret, and never run it on pull_request_target.
permissions:
  contents: read
  actions: read  # For the inventories.

concurrency:
  group: runner-config-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest  # It has ShellCheck and skopeo.
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          fetch-depth: 2  # The merge commit and the base.
          persist-credentials: false

      # This step has the token, so it comes before any of the pull request's code runs.
      # A fork's branch may have the default branch's name, so runs for pull requests do not count.
      - name: Fetch the clusters' inventories
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          mkdir "$RUNNER_TEMP/inventories"
          own='map(select(.event == "schedule" or .event == "workflow_dispatch"))[:3][].databaseId'
          runs=$(gh run list --workflow cluster-inventory.yml --branch "$BRANCH" --json databaseId,event --jq "$own") ||
            echo "The runs of cluster-inventory.yml cannot be listed."
          for run in $runs; do
            gh run download "$run" --name inventories --dir "$RUNNER_TEMP/inventories" && break
            echo "Run $run gave no inventories."
          done

      # --ask-srtctl runs code of this clone, which has NVIDIA's own branches and tags alone. A revision that a
      # pull request names in a fork is never fetched.
      - name: Fetch srt-slurm, which holds srtctl and some of the recipes
        run: git clone --quiet --no-checkout https://github.com/NVIDIA/srt-slurm.git "$RUNNER_TEMP/srt-slurm"

      # It holds what was read from each engine's release, so that a later push need not fetch that again.
      - uses: actions/cache@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
        with:
          path: ~/.cache/resolver/engines
          key: resolver-engines-${{ github.run_id }}
          restore-keys: resolver-engines-

      # srtctl, the registries and the engines' sources are asked only about the jobs that change.
      - name: Check the change
        run: >-
          ./resolver.pyz check --since HEAD^ --format github
          --inventory "$RUNNER_TEMP/inventories"
          --srt-slurm "$RUNNER_TEMP/srt-slurm"
          --ask-srtctl
          --ask-registries
          --ask-engines

      # One row that the generator refuses stops every sweep, and only the generator knows all of its rules.
      - name: Run the sweep generator
        if: ${{ !cancelled() }}
        run: |
          pip install --quiet pydantic pyyaml
          generator=utils/matrix_logic/generate_sweep_configs.py
          if ! python3 "$generator" full-sweep --config-files configs/*-master.yaml > /dev/null; then
            echo "### The sweep generator fails; the log of its step says why" >> "$GITHUB_STEP_SUMMARY"
            exit 1
          fi
