"""DCGM power telemetry: lanes, opting recipes in, and checking what a job recorded."""
