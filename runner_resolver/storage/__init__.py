"""The clusters' disks: checking, listing, staging and pruning checkpoints and images."""
