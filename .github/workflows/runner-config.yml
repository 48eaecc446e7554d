# Checks a pull request before a GPU is booked. Copy it into the repository that holds the master files.
name: Runner config

on:
  pull_request:
    paths:
      - configs/runners.yaml
      - configs/*-master.yaml
      - configs/audit-baseline.txt
      - runners/**
      - benchmarks/multi_node/srt-slurm-recipes/**
      - .github/workflows/runner-config.yml

permissions:
  contents: read

env:
  RECIPES: benchmarks/multi_node/srt-slurm-recipes

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2  # The merge commit and the base.
          persist-credentials: false

      - name: Build the archive, unless it is committed
        run: test -x resolver.pyz || make

      - name: Validate
        id: validate
        run: ./resolver.pyz validate configs/runners.yaml

      - name: Show which answers change
        # A change is for the reviewer to judge, so only an invalid config fails this step.
        run: |
          git show HEAD^:configs/runners.yaml > "$RUNNER_TEMP/base.yaml" || exit 0
          status=0
          ./resolver.pyz diff "$RUNNER_TEMP/base.yaml" configs/runners.yaml > "$RUNNER_TEMP/diff" || status=$?
          sed 's/^/    /' "$RUNNER_TEMP/diff" | tee -a "$GITHUB_STEP_SUMMARY"
          test "$status" -le 1

      - name: Audit
        if: hashFiles('configs/*-master.yaml') != ''
        run: |
          options=(--recipes "$RECIPES" --format github)
          test ! -f configs/audit-baseline.txt || options+=(--baseline configs/audit-baseline.txt)
          ./resolver.pyz audit configs/*-master.yaml "${options[@]}"

      - name: Check the power lanes
        if: ${{ !cancelled() && steps.validate.outcome == 'success' && hashFiles('configs/*-master.yaml') != '' }}
        run: ./resolver.pyz power enable configs/*-master.yaml --recipes "$RECIPES" --check --format github
