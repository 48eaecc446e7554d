"""Power artifacts and their verdicts."""
