"""What is wrong with many jobs, and what a change does to them."""
