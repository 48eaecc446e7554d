"""What operators and pull requests ask: audit, diff, doctor and the catalogue."""
