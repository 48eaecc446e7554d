"""What `launch report` finds: what a launch ran, and why it failed."""
