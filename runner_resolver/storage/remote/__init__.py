"""Runs a task of node/ on this machine or through Slurm, where any node may hang or be down."""
