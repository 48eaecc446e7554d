"""What a launch writes down, and the secrets that are kept out of it."""
