"""Asks srt-slurm itself: a clone of it for what a revision holds, and the real srtctl for its verdict."""
