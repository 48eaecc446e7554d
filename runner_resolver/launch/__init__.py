"""One launch: what its launcher declares, the plan that follows, its record and its report."""
