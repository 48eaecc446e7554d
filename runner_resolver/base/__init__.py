"""What every other package needs: errors, findings and their rules, files, processes and git."""
