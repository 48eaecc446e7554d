"""What `audit` finds in the jobs, the launchers and the inventory."""
