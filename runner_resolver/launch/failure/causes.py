"""The causes of failure that `launch report` tells apart, and the signs that each leaves in a log.

Both `grep -E` and Python's `re` read the signs, so they keep to the syntax that the two share.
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
    # Every rank sees these when one has died, so among them only the time tells which was first.
    SYMPTOM = 3


class Cause(NamedTuple):
    """`retry` answers whether trying again could help. `states` are Slurm's names for this end of a job.

    Of two symptoms that cannot be dated, the one with the higher `echo` is taken to follow from the other.
    """

    name: str
    title: str
    retry: str
    advice: str
    rank: Rank = Rank.ROOT
    signs: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    echo: int = 0


REFUSED = Cause("refused", "the launch was refused", "no", "Mend what the message names.")
VOID_POWER = Cause(
    "power", "the power data is required, but not valid", "maybe", "`power report LOGS` says what is wrong."
)
CANCELLED = Cause(
    "cancelled",
    "the job was cancelled",
    "yes",
    "It was stopped from outside.",
    Rank.ENDED,
    states=("CANCELLED",),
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
        "(Assertion|Attribute|Import|Index|Key|ModuleNotFound|NotImplemented|Runtime|Type|Value)Error(: |$)",
        "(Accelerator|CalledProcess|Compilation|Decode|FileNotFound|Inductor|Name|OS|Overflow)Error: ",
        "(Permission|Recursion|Syntax|UnboundLocal|Validation|ZeroDivision)Error: |Exception: ",
        "terminate called after throwing .*(Exception|runtime_error|c10::Error)",
        "Segmentation fault|Fatal Python error|Memory access fault by GPU|CUDA error: ",
        "error: unrecognized arguments|[0-9] Killed |: Killed$|scheduler is dead",
    ),
)

_DENIED, _BUSY = "40[134]", "(429|50[0234])"

# A line that shows two causes counts for the earlier entry.
CAUSES = (
    Cause(
        "node-failure",
        "a node failed",
        "yes",
        "Slurm will choose other nodes. Tell the cluster's operators if the same one fails again.",
        Rank.STRUCK,
        ("DUE TO NODE FAILURE", "error: Node failure on "),
        ("NODE_FAIL", "BOOT_FAIL"),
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
    Cause(
        "gpu-memory",
        "a GPU ran out of memory",
        "no",
        "Change the memory fraction, the batch size or the parallelism, unless another process held the GPU.",
        signs=(
            "(CUDA|HIP|Cuda|cuda)( runtime)?( error| failure)?( in .*| [0-9]+)?:? '?out of memory",
            "(torch|cuda)[.]OutOfMemoryError|CUDA_ERROR_OUT_OF_MEMORY|hipErrorOutOfMemory",
            "cudaErrorMemoryAllocation|CUBLAS_STATUS_ALLOC_FAILED|HSA_STATUS_ERROR_OUT_OF_RESOURCES",
            "No available memory for the cache blocks|larger than the available KV cache memory",
            "is less than desired GPU memory utilization|tokens that can be stored in KV cache",
            "leave no GPU memory for the KV cache",
            "Not enough memory[.] Please try to increase|(Prefill|Decode) out of memory[.]",
            "insufficient GPU memory|Cuda Runtime [(]out of memory",
        ),
    ),
    Cause(
        "host-memory",
        "a node ran out of main memory",
        "no",
        "Ask Slurm for more memory, or let the job keep less in it.",
        signs=(
            "Detected [0-9]+ oom[-_]kill event|tasks? [-,0-9]+: Out Of Memory|Out of memory: Kill",
            "Errno 12] Cannot allocate memory|DefaultCPUAllocator: (can't allocate|not enough) memory",
            "std::bad_alloc|(^|[ .])MemoryError(:|$)|Not enough host memory|node running low on memory",
        ),
        states=("OUT_OF_MEMORY",),
    ),
    Cause(
        "disk-full",
        "a disk is full",
        "no",
        "Free some space, or raise the quota.",
        signs=("[Nn]o space left on device|Disk quota exceeded",),
    ),
    Cause(
        "gpu-fault",
        "a GPU is faulty",
        "maybe",
        "It can work on another node. Tell the cluster's operators.",
        signs=("uncorrectable (ECC|NVLink) error|GPU has fallen off the bus",),
    ),
    Cause(
        "port-in-use",
        "a port is in use",
        "maybe",
        "Another job, or a process that one left behind, holds the port.",
        signs=(
            "[Aa]ddress already in use|EADDRINUSE|[Pp]ort (at )?[0-9]+ is (already in use|not available)",
        ),
    ),
    Cause(
        "hub-refusal",
        "the Hugging Face Hub refused a download",
        "no",
        "Check the model's name, and that HF_TOKEN may read it.",
        signs=(
            "(GatedRepo|RepositoryNotFound|RevisionNotFound)Error: |Cannot access gated repo",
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
            "couldn't connect to 'https://huggingface[.]co",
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
            "Caused by: dns error|Could not install packages due to .*HTTPSConnectionPool",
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
        ),
    ),
    Cause(
        "slurm-unavailable",
        "Slurm did not take the job for now",
        "yes",
        "Its controller could not be reached. Tell the cluster's operators if it happens again.",
        signs=("(allocate resources|(allocate|submission) failed): Unable to contact slurm controller",),
    ),
    Cause(
        "fabric",
        "NCCL or the network between the GPUs failed",
        "maybe",
        "It can work on other nodes. A rank that hung or died without a word looks the same.",
        Rank.SYMPTOM,
        (
            "[NR]CCL error|nccl(System|Remote|Internal|UnhandledCuda)Error|NCCL communicator was aborted",
            "Watchdog caught collective operation timeout|NCCL WARN NET/IB ?: Got completion",
            "transport retry counter exceeded|NIXL_ERR_(BACKEND|REMOTE_DISCONNECT)|UCX +ERROR",
            "DeepEP (error: .*)?timeout|Call to ibv_[a-z_0-9]+ failed with error",
        ),
        echo=1,
    ),
    Cause(
        "health-timeout",
        "the server was not healthy in time",
        "maybe",
        "Slow storage or a cold cache delays the start. If the server was still loading, allow it longer.",
        Rank.SYMPTOM,
        (
            "did not (get|become|all become) (healthy|ready)|Health check failed after [0-9]+ attempts",
            "[Hh]ealth ?check timed out|Server failed to start within|Timed out waiting for engine",
            "Time(out|d out) (while )?waiting for .*(server|health|ready)",
        ),
        echo=2,
    ),
    CANCELLED,
    UNKNOWN,
)

# A line like these is never blamed, whatever else it holds. Here each line begins with a number and a colon.
HARMLESS = (
    # Its level says that the program went on. NCCL reports its errors as "NCCL WARN".
    "[^=A-Z_](DEBUG|INFO|WARNING)([^=A-Z_]|$)|[^L] WARN[^A-Z]|[[][IW]]|[:[][IW][0-9]{3,4} |[Ww]arning: ",
    '"(level|levelname|severity)": ?"(WARN|warn|info|debug)|level=(warn|info|debug)|[[](WRN|INF|DBG)]',
    # A server refuses one request like this, and goes on.
    "maximum context length is|is longer than the (model's context|maximum model) length",
    "[Rr]etrying|[Tt]rying port|[Ff]alling back|[Ss]kipping|Ignore import error",
    # vLLM asks the Hub about a local folder, and carries on.
    "Error retrieving safetensors",
    # A shell's trace, and the source that a traceback quotes.
    '^[0-9]+:[+]+ |  (raise|except) |    f?"',
    # All that these say is that another process has gone.
    "RuntimeError: (.*Connection (closed|reset) by peer|Engine core initialization failed|cancelled)",
)

# The server is up, so it survived whatever its log showed before.
SERVING = "Application startup complete|fired up and ready to roll"
# PyTorch's autotuner says this on the line after an error that it has put up with.
DISMISSED = "Ignoring this choice"
