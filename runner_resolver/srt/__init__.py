"""srt-slurm recipes and master files: reading, editing, and the check before submitting."""
