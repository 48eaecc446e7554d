"""One launch: what its launcher declares, the plan that follows, and the jobs that master files start."""
