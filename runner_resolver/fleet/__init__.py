"""Many jobs at once: master files, audit, diff, doctor, staging and pruning."""
