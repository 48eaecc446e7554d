"""What is on a cluster's disks: whether a checkpoint is whole, and staging, listing and pruning."""
