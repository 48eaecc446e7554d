"""Each module is one group of figures, and has a function `measure(bench)`."""
