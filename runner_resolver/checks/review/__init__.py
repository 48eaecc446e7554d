"""`check`: what a change does and what it breaks, on the code of `diff` and `audit`."""
