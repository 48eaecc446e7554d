"""The names by which the workflows know what a launch leaves."""

LOGS = "LOGS"
TARBALL = "multinode_server_logs.tar.gz"
# Files wait in this folder of the workspace until they are known to hold no secret. No workflow uploads it.
WITHHELD = ".withheld"
# A workflow's step with this text is the one that runs a job.
STARTS_LAUNCHER = "runners/launch_"
NAMED_AFTER_RUNNER = ("RUNNER_NAME", "RESULT_FILENAME", "RESULT_FILENAME_BASE")
