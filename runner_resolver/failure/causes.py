"""The causes of failure that `launch report` tells apart, and the signs that each leaves in a log.

To add a cause, or a sign of one, edit CAUSES and give tests/support/logs.py a line that shows it. A sign
stands for a kind of failure, never for one sentence: a wrong cause is worse than none. Both `grep -E` and
Python's `re` read the signs, so they keep to the syntax that the two share.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Rank(IntEnum):
    """When a job shows several causes, the lowest rank is the likeliest to have started it."""

    # Slurm took the node or its processes away, whatever they were doing.
    STRUCK = 0
    # Nothing else in a job brings these about.
    ROOT = 1
    # A job that hangs after a root cause is ended like this.
    ENDED = 2
    # One death brings about others, so among these only the time tells which was first.
    SYMPTOM = 3
    # These say little more than that something else went wrong. They are shown for want of better.
    ECHO = 4


class Cause(NamedTuple):
    """`retry` answers whether trying again could help. `states` are Slurm's names for this end of a job.

    Of two symptoms that cannot be dated, the one with the higher `echo` is taken to follow from the other.
    A cause that `is_local` can be one node's trouble, and then another try helps whatever `retry` says.
    One that `is_broad` is known only by the class of an error, and gives way to a line that says more.
    One that `is_minor` is a complaint after which a program often goes on.
    """

    name: str
    title: str
    retry: str
    advice: str
    rank: Rank = Rank.ROOT
    signs: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    echo: int = 0
    is_local: bool = False
    is_broad: bool = False
    is_minor: bool = False


REFUSED = Cause("refused", "the launch was refused", "no", "Mend what the message names.")
VOID_POWER = Cause(
    "power", "the power data is required, but not valid", "maybe", "`power report LOGS` says what is wrong."
)
WORKFLOW_CHECK = Cause(
    "workflow-check",
    "the workflow did not accept the result",
    "no",
    "The log of the workflow's job says more.",
)
CANCELLED = Cause(
    "cancelled",
    "the job was cancelled",
    "yes",
    "It was stopped from outside.",
    Rank.ENDED,
    ("DUE TO JOB REQUEUE",),
    ("CANCELLED",),
)
# Its signs show that a process died of something that has no entry here. They keep the echoes of that
# death from being blamed.
UNKNOWN = Cause(
    "unknown",
    "unknown",
    "unknown",
    "No known cause explains this failure.",
    Rank.SYMPTOM,
    (
        "[a-zA-Z]Error(: |$)|Exception: |[a-z][.]error: |[a-z.]Timeout: |terminate called after throwing",
        "(Cuda|HIP) failure |pyxis:     ",
    ),
    is_broad=True,
)
GPU_MEMORY = Cause(
    "gpu-memory",
    "a GPU ran out of memory",
    "no",
    "Change the memory fraction, the batch size or the parallelism, unless another process held the GPU.",
    signs=(
        "(CUDA|HIP|Cuda|cuda)( runtime)?( [Ee]rror| failure)?( in .*| [0-9]+)?:? '?out of memory",
        "(torch|cuda)[.]OutOfMemoryError|CUDA_ERROR_OUT_OF_MEMORY|hipErrorOutOfMemory",
        "cudaErrorMemoryAllocation|HSA_STATUS_ERROR_OUT_OF_RESOURCES",
        "No available memory for the cache blocks|larger than the available KV cache memory",
        "tokens that can be stored in KV cache|(Prefill|Decode) out of memory[.]|Error: [Oo]ut of memory",
        "Error: .*([Nn]o|[Nn]ot enough|[Ii]nsufficient) (free )?(GPU|device|KV cache) memory",
        "Not enough memory[.] Please try to increase|(cuda|hip)Malloc.* out of memory|_STATUS_ALLOC_FAILED",
        "insufficient GPU memory|Cuda Runtime [(]out of memory|Failed to CUDA (calloc|malloc)",
    ),
)
BAD_SETTING = Cause(
    "bad-setting",
    "a flag or a setting was refused",
    "no",
    "Mend what the line names, in the job's script or recipe. Another version may call it otherwise.",
    Rank.SYMPTOM,
    (
        "error: (unrecognized arguments|argument |the following arguments|ambiguous option|--[a-z])",
        "No such option|unrecognized option|Invalid config in |Unknown field|[0-9] validation errors? ",
        "invalid device ordinal|Duplicate GPU detected|contains custom code|Error: .*GPUs.* available",
        "Error: (Invalid value for|Missing option|Got unexpected extra)|: unbound variable",
        "mpiSize == |max_running_request is zero|maximum payload exc",
        "(Error|ERROR): (--[-a-z]+|[A-Z]+_[A-Z_]+) (is required|(is )?not set|must be)|variables are not set",
        "setaffinity.*: Invalid argument",
        "docker: invalid |Invalid --container-|not our ref |error: pathspec |Invalid image reference: ",
    ),
)
CRASH = Cause(
    "engine-crash",
    "the engine, or another program of the job, crashed",
    "no",
    "It is likely a bug. Try another image, or do without the feature that led there.",
    Rank.SYMPTOM,
    (
        "(Assertion|Attribute|Index|Key|Name|Overflow|Recursion|Type|UnboundLocal|ZeroDivision)Error(: |$)",
        "(Compilation|Inductor|Syntax)Error: |struct[.]error: |torch[.]_dynamo[.]exc[.]|Assertion .*failed",
        "Segmentation fault|Segfault encountered|Illegal instruction|Floating point exception|double free",
        "illegal (memory access|instruction)|misaligned address|device-side assert|Memory access fault",
        "CUDA_ERROR_(ILLEGAL|LAUNCH)|unspecified launch failure|HSA_STATUS_ERROR_(EXCEPTION|MEMORY)",
        "RuntimeError: .*(shape|stride|[Ss]izes? of tensor|[Ee]xpected .*(got|found)|stream is captur)",
        "(Error|Exception): .*[Cc]apture .*graph failed|OutOfResources: ",
        "ValueError: .*(values to unpack|not be broadcast|be contiguous)|Failed to initialize the TMA",
    ),
)
HEALTH_TIMEOUT = Cause(
    "health-timeout",
    "the server was not healthy in time",
    "maybe",
    "Slow storage or a cold cache delays the start. If the server was still loading, allow it longer.",
    Rank.SYMPTOM,
    (
        "did not (get|become|all become) (healthy|ready)|Health check failed after [0-9]+ attempts",
        "[Hh]ealth ?check timed out|Server failed to start within",
        "Time(out|d out) (while )?waiting for .*(server|health| ready)",
        "Timeout after [0-9]+ seconds waiting for|(ERROR|Error): .*(not ready|did not (bind|start)) within",
    ),
    echo=2,
)
WORKER_EXIT = Cause(
    "worker-exit",
    "a worker died",
    "maybe",
    "Its log names no known cause. If it dies on other nodes too, suspect the image or the settings.",
    Rank.ECHO,
    ("Critical process (.* exited|failure)",),
    echo=4,
)
FABRIC = Cause(
    "fabric",
    "NCCL or the network between the GPUs failed",
    "yes",
    "It can work on other nodes. A rank that hung or died without a word looks the same.",
    Rank.SYMPTOM,
    (
        "[NR]CCL error|nccl(System|Remote|Internal|UnhandledCuda)Error|NCCL communicator was aborted",
        "Watchdog caught collective operation timeout|NCCL WARN NET/IB ?:.* Got (completion|async)",
        "retry counter exceeded|IBV_WC_[A-Z_]+_ERR|NIXL_ERR_[A-Z]|UCX +ERROR|with status -[0-9]+ [(]",
        "(local|remote) (protection|access|operation|invalid request) error|DistBackendError: ",
        "Failed to modify QP|[Tt]ransfer failed for|RuntimeError: .*gloo/transport|NCCL WARN NET/.*failed",
        "DeepEP (error: .*)?timeout|Call to ibv_[a-z_0-9]+ failed|(NVSHMEM|nvshmem).* (failed|error)",
        "KVTransferError|Process failed for slice|nvls[.]cc.* NCCL WARN |NCCL WARN (Error|.*fatal)",
        "NCCL WARN .*Connect to .* failed|message:? SQ full|KV load failure [(]failure_policy=fail",
    ),
    echo=1,
)

_DENIED, _BUSY = "40[134]", "(429|50[0234])"
_NOT_TAKEN = "(job submission failed|submit/allocate failed|Unable to allocate resources)"

CAUSES = (
    Cause(
        "node-failure",
        "a node failed",
        "yes",
        "Slurm will choose other nodes. Tell the cluster's operators if the same one fails again.",
        Rank.STRUCK,
        ("DUE TO NODE FAILURE", "error: Node failure on "),
        ("NODE_FAIL", "BOOT_FAIL"),
        is_local=True,
    ),
    Cause(
        "preempted",
        "the job was preempted",
        "yes",
        "Slurm gave its nodes to a job of higher priority.",
        Rank.STRUCK,
        ("DUE TO PREEMPTION",),
        ("PREEMPTED",),
    ),
    Cause(
        "time-limit",
        "the job reached its time limit",
        "no",
        "Raise the limit or shorten the job, unless the log shows that it hung.",
        Rank.ENDED,
        ("DUE TO TIME LIMIT", "has exceeded its time limit"),
        ("TIMEOUT", "DEADLINE"),
    ),
    GPU_MEMORY,
    Cause(
        "gpu-held",
        "another process holds a GPU",
        "maybe",
        "An earlier job may have left it behind, or two workers were given the same GPU.",
        Rank.SYMPTOM,
        (
            "is less than desired GPU memory utilization|memory capacity is unbalanced",
            "busy or unavailable|cudaErrorDevicesUnavailable|GPUs? (is|are) (still|already) in use",
            "Error in memory profiling|device already in use|GPUs still draining",
        ),
        is_local=True,
    ),
    Cause(
        "host-memory",
        "a node ran out of main memory",
        "no",
        "Ask Slurm for more memory, or let the job keep less in it.",
        signs=(
            "Detected [0-9]+ oom[-_]kill event|tasks? [-,0-9]+: Out Of Memory|Out of memory: Kill",
            "[Ee]xceeded (job |step )?memory limit",
            "Error.*[]:] Cannot allocate memory|DefaultCPUAllocator: (can't allocate|not enough) memory",
            "std::bad_alloc|(^|[ .])MemoryError(:|$)|Not enough host memory|node running low on memory",
            "Error while creating shared memory segment|failed to extend /dev/shm|Killed signal terminated",
            "Error: (cuda|hip)Host(Register|Alloc|Malloc) failed",
        ),
        states=("OUT_OF_MEMORY",),
    ),
    Cause(
        "disk-full",
        "a disk is full",
        "no",
        "Free some space, or raise the quota.",
        signs=("[Nn]o space left on device|Disk quota exceeded|Not enough space left",),
        is_local=True,
    ),
    Cause(
        "gpu-fault",
        "a GPU is faulty",
        "yes",
        "Tell the cluster's operators.",
        signs=(
            "uncorrectable (ECC|NVLink)|(ECC|NVLINK)_UNCORRECTABLE|fallen off the bus|GPU Hang|GPU is lost",
            "GPU requires reset|Unable to determine the device handle|(ECC|Nvlink)(Unc|NotC)orrectable",
            # The other Xids are brought about by programs.
            "Xid [(][^)]*[)]: (48|6[24]|7[49]|9[45]|119|120|140),|GPU [Rr]eset [Rr]equired|HW Exception by",
            "peer GPU memory over nvlink|CUDA_ERROR_CONTAINED|NVMLError_GpuIsLost|amdgpu: GPU reset",
        ),
        is_local=True,
    ),
    Cause(
        "node-unhealthy",
        "a node's driver, devices or services do not work",
        "maybe",
        "Tell the cluster's operators.",
        Rank.SYMPTOM,
        (
            "Failed to initialize NVML|[Dd]river/library version mismatch|NVMLError_(Unknown|Driver)",
            "system not yet initialized|CUDA unknown error|CUDA driver initialization failed",
            "No (CUDA|HIP) GPUs are available|no (CUDA|ROCm)-capable device|communicate with the NVIDIA",
            "nvidia-container-cli: (init|device|detect|nvml|driver)|Unable to open /dev/kfd",
            "[Pp]rolog (failed|failure|hung)|Task launch for .* failed on node",
            "to the [Dd]ocker (daemon|API)|No devices were found",
            "(failure|error:|failed:) '?initialization error|execve[(][)]: .*/slurm_script",
            "CUDA_ERROR_(NO_DEVICE|SYSTEM_|NOT_INITIALIZED)|cudaErrorSystem",
            "enroot-aufs2ovlfs: failed to (get|set|create)",
            "enroot-(mksquashovlfs|nsenter|unshare): failed|hooks[.]d/.* exited|write_xattr: ",
            "pyxis: (seccomp|couldn't mkdir)|task [0-9]+ launch failed|Failed to infer device type",
        ),
        is_local=True,
    ),
    Cause(
        "port-in-use",
        "a port is in use",
        "maybe",
        "Another job, or a process that one left behind, holds the port.",
        signs=(
            "[Aa]ddress already in use|EADDRINUSE|[Pp]ort (at )?[0-9]+ is (already in use|not available)",
            "port is already allocated|failed to bind port .*already in use",
        ),
        is_local=True,
    ),
    Cause(
        "hub-refusal",
        "the Hugging Face Hub refused a download",
        "no",
        "Check the model's name, and that HF_TOKEN may read it.",
        signs=(
            "(GatedRepo|DisabledRepo|(Repository|Revision|Token)NotFound)Error: |Cannot access gated repo",
            "is not a local folder and is not a valid model identifier|trying to access a gated repo",
            "Access denied[.] This repository requires|Client error '40[13] .*huggingface[.]co",
            "40[13] Client Error.*huggingface[.]co|HfHubHTTPError: .*40[13] (Client|Unauthorized|Forbidden)",
        ),
    ),
    Cause(
        "hub-unavailable",
        "the Hugging Face Hub refused a download for now",
        "yes",
        "It limits the rate of requests, or could not be reached. Wait a little, or stage the checkpoint.",
        signs=(
            f"{_BUSY} (Client|Server) Error.*huggingface[.]co|HfHubHTTPError: .*{_BUSY} [A-Z]",
            f"(Client|Server) error '{_BUSY} .*huggingface[.]co",
            "couldn't connect to 'https://huggingface[.]co|Error: .*CAS (service|Client) [Ee]rror",
        ),
    ),
    Cause(
        "registry-refusal",
        "the registry refused the image",
        "no",
        "Check the image's name and tag, and the cluster's credentials for that registry.",
        signs=(
            f"URL .* returned error code: {_DENIED}",
            "pull access denied|manifest unknown|unauthorized: (authentication required|incorrect)",
            "failed to resolve reference .*: not found|/manifests/[^ ]*: (denied|unauthorized)",
            f"enroot could not import: .* [(]HTTP {_DENIED}[)]",
        ),
    ),
    Cause(
        "registry-unavailable",
        "the registry refused the image for now",
        "yes",
        "It limits the rate of pulls, or is down. Wait a little.",
        signs=(
            f"URL .* returned error code: {_BUSY}|toomanyrequests: ",
            f"enroot could not import: .* [(]HTTP {_BUSY}[)]",
            "(pyxis: |enroot could not import).*curl: [(](6|7|18|28|35|52|56|92)[)]",
            "Error response from daemon: .*(connection refused|[Tt]imeout|no such host|HTTP status: 5)",
        ),
    ),
    Cause(
        "missing-weights",
        "the model's weights are missing or incomplete",
        "no",
        "Put the whole checkpoint on every node. `doctor` shows where it is lacking.",
        signs=(
            "Cannot find any model weights|Invalid repository ID or local directory",
            "Repo id must be in the form|Can't load the configuration of|Incorrect path_or_model_id",
            "Cannot find an appropriate cached snapshot folder",
            "does not appear to have a file named|no file named (pytorch_model|model)[.]",
            # A compiler's cache, in a hidden folder, has files of that name too.
            "No such file or directory(.*[.](safetensors|gguf)|[^/]*(/[^./][^/]*)*/config[.]json)",
            "Error while deserializing header|[Mm]odel path .*does not exist",
            "[Mm]odel (alias|path) .*(unavailable|not found)|416 .*Range Not Satisfiable",
            "SafetensorError: |PytorchStreamReader failed|Error: .* load (the )?weights",
            "Error: .*weights .*not (initialized|found)|UnpicklingError: |Consistency check failed: file",
            "Can't load tokenizer for|instantiate the backend tokenizer|FATAL.*: Model '.*' not found",
        ),
    ),
    Cause(
        "network",
        "a download could not reach its server",
        "yes",
        "Check the login node's network if it happens again.",
        signs=(
            "Could not resolve host: |fatal: early EOF|curl: [(](28|35|56)[)] .*(SSL|Resolving|port 443)",
            f"unable to access '.*(Failed to connect|timed out|returned error: {_BUSY})",
            "Caused by: (dns error|error sending request)|Could not install packages .*HTTPSConnectionPool",
            "Temporary failure (in name resolution|resolving)|Error: HTTPSConnectionPool|RPC failed; curl",
            "Failed to (download|fetch):? .?(http|[a-z0-9_-]+==)|Error: .*IncompleteRead",
            "(ChunkedEncoding|NameResolution|SSL|Proxy)Error: |GnuTLS recv error",
        ),
    ),
    Cause(
        "slurm-unavailable",
        "Slurm did not take the job for now",
        "yes",
        "Its controller could not be reached. Tell the cluster's operators if it happens again.",
        signs=(
            "Unable to contact slurm|slurm_receive_msgs?: |PrologSlurmctld failed|error: Munge [a-z]+ failed",
            f"{_NOT_TAKEN}: .*(imed out|[Cc]onnection|[Pp]rotocol|emporar|I/O error|Unexpected message)",
            "Socket timed out on send/recv|Unable to confirm allocation|Zero Bytes were transmitted",
            "Requested nodes are busy",
        ),
    ),
    Cause(
        "slurm-refusal",
        "Slurm refused the job",
        "no",
        "Check the cluster's partition, account and limits.",
        signs=(
            "Invalid (account or account/partition|partition name|qos spec|generic resource)",
            "Requested node configuration is not available|Job violates accounting/QOS policy",
            f"{_NOT_TAKEN}: ",
            "create step for job [0-9]+: (Invalid|Requested|Access|More proc|Memory)",
            "[Ii]nvalid (partition|node name) specified",
        ),
    ),
    Cause(
        "slurm-held",
        "Slurm held the job, and would not start it",
        "yes",
        "Its start failed, as when a node's prolog does. Tell the cluster's operators if it happens again.",
        signs=("which Slurm will not start by itself",),
    ),
    Cause(
        "missing-mount",
        "a path to mount into the container is missing",
        "no",
        "Create it on every node, or mend the mount.",
        signs=("source path does not exist|enroot-mount: failed to mount: .*No such file",),
    ),
    Cause(
        "wrong-image",
        "the image, or a program in it, was not built for this machine",
        "no",
        "Use a build for this cluster's processors, GPUs and driver.",
        Rank.SYMPTOM,
        (
            "[Ee]xec format error|cannot execute binary file|no matching manifest for|no kernel image is",
            "invalid device function|hipErrorNoBinaryForGpu|unsupported toolchain|Unsupported gpu arch",
            "driver version is insufficient|driver on your system is too old|unsatisfied condition: cuda",
            "unsupported display driver|'sm_[0-9a-z]+' is not (defined|a recognized)|for GPU arch",
            "kernel image is invalid|PTX JIT compil.* (failed|not found)|forward compatibility was attempted",
            "CUDA_ERROR_(NO_BINARY|[A-Z]+_PTX|INVALID_IMAGE)|_INVALID_ISA|Unsupported architecture",
        ),
    ),
    Cause(
        "broken-image",
        "the image's file is missing or damaged",
        "no",
        "Import the image again.",
        Rank.SYMPTOM,
        (
            "Invalid image format|SQUASHFS (superblock|error)|No such file or directory: [^ ]*[.]sqsh",
            "Container image path does not exist",
        ),
        echo=1,
    ),
    Cause(
        "missing-software",
        "a library or a program is missing from the image, or does not fit",
        "no",
        "Use another image, or install it in the job's setup.",
        Rank.SYMPTOM,
        (
            "(Import|ModuleNotFound|PackageNotFound)Error: |([a-z]Error|libraries): .*cannot open shared obj",
            "undefined symbol: |version .[A-Z]+_[0-9.]+' not found|execve[(][)]: ",
            "does not recognize this architecture|Model architectures .* (not supported|failed to be insp)",
            "No such file or directory: '[a-z+]+'|fatal error: .*[.]h: No such file|No matching distribution",
            "failed to execute: .*No such file|executable file not found|[.]sh: No such file",
            "Error: (.*is not installed|.*([Pp]lease|pip) (install|upgrade)|[A-Za-z_]+ is not available)",
            "Error: .*version.* (mismatch|does not match)|ld: cannot find |Could not find nvcc",
            "Cannot find command |Failed to find C compiler|can't open file '|No solution found when",
            "(binary|Script) not found: |Broken symlink at |Found no NVIDIA driver",
        ),
    ),
    Cause(
        "storage",
        "a file system failed",
        "yes",
        "Shared storage may have been away for a moment. Tell the cluster's operators if it happens again.",
        Rank.SYMPTOM,
        (
            "Stale file handle|[]:] Input/output error|Lock acquisition failed",
            "endpoint (is not connected|shutdown)|No locks available",
        ),
    ),
    Cause(
        "permission",
        "the job may not read or write a file",
        "no",
        "Mend the file's owner or mode, or use another folder.",
        Rank.SYMPTOM,
        (
            "PermissionError: |(Error|pyxis): .*Permission denied|Read-only file system|requires superuser",
            "dubious ownership|EACCES: |sudo: a (terminal|password) is required|sudo must be owned by",
            "failed to remove .*: Operation not permitted",
        ),
    ),
    Cause(
        "service-start",
        "a service that the workers need did not start, or went away",
        "yes",
        "Its own log may say why, if it happens again.",
        Rank.SYMPTOM,
        (
            "(Error|Exception): .*(NATS|etcd|mooncake_master) ",
            "(Failed|Unable|Could not) (to )?connect to (NATS|etcd|ETCD)",
            "lease not found|Unable to (refresh|create) lease",
        ),
        echo=1,
    ),
    Cause(
        "engine-hang",
        "the engine hung",
        "yes",
        "Hangs seldom repeat. If this one does, try another image.",
        Rank.SYMPTOM,
        (
            "[Ww]atchdog timeout [(]|RPC call to [a-z_]+ timed out|Hang detected|watchdog got stuck",
            "couldn't get a response from detokenizer",
        ),
        echo=1,
    ),
    Cause(
        "fabric-setup",
        "the network between the GPUs is not set up for this job",
        "no",
        "Check the devices and interfaces that the job names, and those that its container is given.",
        Rank.SYMPTOM,
        (
            "NCCL WARN .*(MNNVL|IMEX|[Nn]o socket interface)|Unable to find (address for|interface)",
            "No (available RNIC|matched device found)|peer access is not supported|built with SLURM's PMI",
            "Unable to detect RDMA devices|VRAM memory is detected as host|NCCL error.*invalid usage",
            "Failed to (register memory|create (QP|completion queue))|Unable to create ah|ncclInvalidUsage",
            "ibv_(reg|create|open|alloc).* failed|init failed for transport",
        ),
    ),
    Cause(
        "rendezvous",
        "the ranks did not all find each other",
        "yes",
        "One may have started late. If it happens again, check their number and the address that they use.",
        Rank.SYMPTOM,
        (
            "Dist(Store|Network)Error: |Rendezvous[A-Za-z]*Error|client socket has timed out|connectFullMesh",
            "Error: .*(store based barrier|Socket Timeout)|wait timeout after [0-9]",
        ),
        echo=1,
    ),
    FABRIC,
    HEALTH_TIMEOUT,
    BAD_SETTING,
    CRASH,
    WORKER_EXIT,
    CANCELLED,
    UNKNOWN,
)
NAMED = {cause.name: cause for cause in CAUSES}

# All that these say is that another process has gone.
PEER_GONE = FABRIC._replace(
    retry="maybe",
    rank=Rank.ECHO,
    signs=(
        "remote process exited|ncclRemoteError",
        "NCCL WARN .*(Connection refused|connection abort|closed by remote)",
    ),
)
AFTERMATH = UNKNOWN._replace(
    rank=Rank.ECHO,
    echo=3,
    signs=(
        "Connection (closed|reset) by (remote )?peer|(BrokenPipe|EOF|Cancelled|EngineDead|ChildFailed)Error",
        "(Engine core|WorkerProc) initialization failed|RuntimeError: cancelled|died unexpectedly",
        "See (the )?(stack trace|root cause)|Executor worker returned error|scheduler is dead",
        "(Client[A-Za-z]*|ServerDisconnected|ConnectionRefused)Error: |ConnectionError: HTTPConnectionPool",
        "HTTPError: .*url: http://(localhost|[0-9.]+):",
        "pyxis: (child [0-9]|container start failed|couldn't start|printing|failed to (create|start))",
        "pyxis: failed to import|spank: required plugin|Failed to invoke spank",
        "Initial test run failed|Stream ended before|Received sigquit|died before becoming healthy",
        "Failed to recv, got 0 bytes|tasks? [-,0-9]+: (Exited with|Terminated)|failed with exit code",
        "(WorkerProc|EngineCore) (failed to start|hit an exception|encountered a fatal)|failed [(]exit code",
        "the above exception|MPI_ABORT was invoked",
    ),
)
ANY_ERROR = UNKNOWN._replace(
    rank=Rank.ECHO,
    echo=2,
    signs=(
        r"ERROR[]: ].*[a-z]|[Ee]rror: |FATAL|[Ff]atal: |\[E] |: No such file",
        "E[0-9]{4} [0-9:]{8}|NCCL WARN ",
    ),
)
_OWN_DEADLINE = HEALTH_TIMEOUT._replace(
    retry="no",
    advice="The engine's own deadline for its start has passed. Raise that, or let it load less.",
    signs=("Timed out waiting for engine|Did not receive response from front-end",),
)
KILLED = NAMED["host-memory"]._replace(
    title="a process was killed, most likely for want of main memory",
    rank=Rank.ECHO,
    signs=("[0-9] Killed |: Killed$|[Ee]xit ?code:? -9|signal: 9, SIGKILL",),
)
# A process ended by SIGILL, SIGABRT, SIGBUS, SIGFPE or SIGSEGV, as its parent tells it.
_DIED_OF_FAULT = CRASH._replace(
    rank=Rank.ECHO,
    echo=1,
    signs=("[Ee]xit ?code:? -(4|6|7|8|11)([^0-9]|$)|signal:? SIG(ILL|ABRT|BUS|FPE|SEGV)",),
)
# These signs of a cause are less sure than its others.
_WEAKER = (
    NAMED["missing-software"]._replace(
        signs=("No module named |cannot open shared object|: [Cc]ommand not found|: [0-9]+: .*: not found",),
        is_minor=True,
    ),
    NAMED["permission"]._replace(signs=(": [Pp]ermission denied",), is_minor=True),
)
# Of an error that no entry above knows, the class tells something. error_context.py asks what else does.
_BY_CLASS = (
    # These are about another process, so their class says nothing.
    AFTERMATH._replace(
        signs=("Error: .*([Pp]rocess|[Ww]orker|[Ss]erver|Engine).* (died|exited|terminated)",)
    ),
    UNKNOWN._replace(signs=("(Error|what[(][)]): .*([Tt]imed? ?out|[Cc]onnect(ion| to)|Errno)|Bus error",)),
    BAD_SETTING._replace(signs=("(Value|NotImplemented|Validation|Argument)Error: ",), is_broad=True),
    CRASH._replace(
        signs=(
            "(Runtime|Accelerator|Internal|Lookup|System)Error: |what[(][)]: |panicked at ",
            "(CUDA|HIP|BLAS|MIOpen|cuDNN)( runtime| driver)? [Ee]rror|(BLAS|CUDNN)_STATUS_[A-RT-Z]",
            "Fatal Python error|Aborted +[(]core dumped|Check failed: |Caught signal (4|6|8|11) ",
            "ninja: build stopped|LLVM ERROR: |(nvcc|ptxas) fatal|[.](cu|cuh|cpp|hpp)[:(][0-9:)]+ error: ",
        ),
        is_broad=True,
    ),
)
# What a log is searched for, in order. A line that matches two entries counts for the earlier.
SOUGHT = (
    *(cause for cause in CAUSES if cause.signs and cause.rank < Rank.SYMPTOM),
    PEER_GONE,
    KILLED,
    _DIED_OF_FAULT,
    AFTERMATH,
    _OWN_DEADLINE,
    *(cause for cause in CAUSES if cause.signs and cause.rank >= Rank.SYMPTOM and not cause.is_broad),
    *_WEAKER,
    *_BY_CLASS,
    UNKNOWN,
    ANY_ERROR,
)

# A line like these is never blamed, whatever else it holds. Here each line begins with a number and a colon.
HARMLESS = (
    # Its level says that the program went on. NCCL reports its errors as "NCCL WARN".
    r"[^=A-Z_](DEBUG|INFO|WARNING)([^=A-Z_]|$)|[^L] WARN[^A-Z]|\[[IW]]|[:[][IW][0-9]{3,4} |[Ww]arning: ",
    r'"(level|levelname|severity)": ?"(WARN|warn|info|debug)|level=(warn|info|debug)|\[(WRN|INF|DBG)]',
    # A server refuses one request like this, and goes on.
    "maximum context length is|is longer than the (model's context|maximum model) length",
    "[Rr]etrying|[Tt]rying port|[Ff]alling back|[Ss]kipping|Ignore import error",
    # vLLM asks the Hub about a local folder, and carries on.
    "Error retrieving safetensors",
    # A shell's trace, and the source that a traceback quotes.
    '^[0-9]+:[+]+ |  (raise|except) |    f?"',
    # The program says that it does without.
    r"[)]: ignored[.]|going to /tmp instead|might be sub-optimal",
    # A port's news, and a script's question whether its server is up.
    "async .*event ?: (client rereg|port active|GID table)",
    "curl: [(]7[)] .* to (0.0.0.0|127.0.0.1|localhost)",
    # pip says this, and installs the package.
    "dependency resolver does not currently",
)

# The server is up, so it survived whatever its log showed before.
SERVING = "Application startup complete|fired up and ready to roll|[Ss]erver is (ready|healthy)"
# The process was told to stop, so its later errors are of that.
SIGNALLED = "SIGTERM received|KeyboardInterrupt"
STOPPING = f"CANCELLED AT [-0-9T:]+ [*]|INFO: +Shutting down|{SIGNALLED}"
# A server that is at work writes lines like these.
WORKING = "(Decode|Prefill) batch|generation throughput|POST .* 200 OK"
# One that is starting writes these, in this order.
LOADING = "Loading .*(shards|weights)|Load weight|Model loading took"
WARMING_UP = "Capturing |Capture cuda graph"
PROGRESS = f"{LOADING}|{WARMING_UP}|{SERVING}|{WORKING}"
# Whatever else a line with these words holds, it tells of trouble.
COMPLAINT = (
    "(?i)error|fatal|fail(ed|ure)|cannot|could ?n[o']t|unable to|unsupported|invalid|malformed|not permitted"
)
# Python goes on after an exception whose traceback has these words in it, or on the line above.
TOLERATED = (
    'Exception ignored|--- Logging error ---|/resource_tracker[.]py", line [0-9]+, in main|_usage_worker'
)
# PyTorch's autotuner says this on the line after an error that it has put up with.
DISMISSED = "Ignoring this choice"
