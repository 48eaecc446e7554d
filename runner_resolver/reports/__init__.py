"""What the commands for operators and pull requests find out. cli/ prints it."""
