"""The names by which the workflows know what a launch leaves."""

LOGS = "LOGS"
TARBALL = "multinode_server_logs.tar.gz"
NAMED_AFTER_RUNNER = ("RUNNER_NAME", "RESULT_FILENAME", "RESULT_FILENAME_BASE")
