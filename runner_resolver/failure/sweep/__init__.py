"""What became of the jobs of a sweep, from its downloaded artifacts."""
