"""Work on this machine and on compute nodes, several at once, where any of them may hang or be down."""
