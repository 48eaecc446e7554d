"""What a launcher declares, and the plan that follows. Nothing here changes the disk."""
