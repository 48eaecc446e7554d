# Holds the recipes to the config's power lanes. Take it with `power enable`, before which it fails.
name: Power recipes

on:
  pull_request:
    paths:
      - resolver.pyz
      - configs/runners.yaml
      - configs/*-master.yaml
      - benchmarks/**
      - .github/workflows/power-recipes.yml

# The job runs the pull request's own code. Give it no secret, and never run it on pull_request_target.
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false

      - name: Check that the enrolled recipes record power
        run: ./resolver.pyz power enable --config configs/runners.yaml --check --format github
