"""What `diff` finds: in the plans of real jobs, and in the answers for any job."""
