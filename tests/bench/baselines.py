"""The plain programs that the resolver is timed against, each as the source of `python3 -c`."""

LOOKUP = """
import argparse, os, shlex, yaml
parser = argparse.ArgumentParser()
for name in ("config", "cluster", "framework", "prefix", "precision"):
    parser.add_argument(name)
args = parser.parse_args()
with open(args.config) as file:
    models = yaml.safe_load(file)["models"][args.cluster]
paths = models[args.framework][args.prefix][args.precision]["model-paths"]
print("export MODEL_PATH=" + shlex.quote(next(filter(os.path.isdir, paths), paths[0])))
"""

LOAD_YAML = """
import sys, yaml
for name in sys.argv[1:]:
    with open(name, "rb") as file:
        yaml.safe_load(file)
"""

READ_CSV = """
import csv, sys
with open(sys.argv[1], newline="") as file:
    for row in csv.reader(file):
        pass
"""
