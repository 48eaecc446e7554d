"""From a job and a config to an answer. The environment and the disk probe are arguments.

Every launcher call runs this package, so it imports no slow module (re, typing, dataclasses)
at the top; see docs/architecture.md.
"""
