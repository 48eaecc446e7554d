"""Answers questions about GPU clusters from one validated YAML file."""

__version__ = "1.3.0"
