"""Reads Bash as text. Nothing is run.

`reader.parse` is the one reader, and gives what `tree` describes. The rest answers questions from that.
"""
