"""The programs that launches need. A launch looks for its own before it starts, and `doctor` for all."""

# What the library itself runs, by the launcher's call that needs it.
NEEDED_BY = {
    "single::allocate": ("salloc", "srun", "squeue", "scancel"),
    "single::run": ("srun",),
    "single::run_on_copy": ("srun", "sbcast", "tar"),
    "docker::run": ("docker",),
    "srt::run": ("git", "make", "squeue", "scancel", "tar"),
    "script::submit": ("squeue", "scancel"),
}
FOR_POWER = ("sha256sum",)
# These are needed only sometimes or by another program, so a launch does not insist on them.
FOR_IMPORTS = ("enroot", "unsquashfs")
FOR_SRTCTL = ("sbatch", "scontrol", "curl")
