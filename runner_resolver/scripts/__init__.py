"""Reads Bash as text. Nothing is run."""
