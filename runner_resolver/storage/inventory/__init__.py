"""What the disks of a cluster hold, written down for checks that run away from it."""
