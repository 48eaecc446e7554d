"""The recipes of srt-slurm: reading, editing, and the check before submitting."""
