"""What the planner does around a real launch: its workspace, its journal and its provenance."""
