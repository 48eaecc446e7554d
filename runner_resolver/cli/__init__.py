"""The command line. It imports the other packages, and none of them imports it."""
