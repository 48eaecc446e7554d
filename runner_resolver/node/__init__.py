"""What runs on a compute node: whether a checkpoint is whole, squash files, copies and health."""
