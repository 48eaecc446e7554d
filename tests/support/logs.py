"""Lines of logs, written for these tests in the shapes that the real programs print. Model-labelled."""

GPU_MEMORY = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.50 GiB. GPU 5 has 1.02 GiB free."
)
WATCHDOG = "[Rank 9] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=71, OpType=ALLGATHER)"
UNHEALTHY = "[ERROR] Model did not get healthy in 1800 seconds"
PORT = "OSError: [Errno 98] Address already in use"
SERVING = "INFO:     Application startup complete."
_STEP = "slurmstepd: error: *** STEP 77.0 ON n2 CANCELLED AT 2026-03-07T09:40:00"
STOPPED = f"{_STEP} ***"
TIME_LIMIT = f"{_STEP} DUE TO TIME LIMIT ***"

FAILURES = {
    "node-failure": [
        f"{_STEP} DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***",
        "srun: error: Node failure on n3",
    ],
    "preempted": [f"{_STEP} DUE TO PREEMPTION ***"],
    "cancelled": [f"{_STEP} DUE TO JOB REQUEUE ***"],
    "time-limit": [
        TIME_LIMIT,
        "salloc: Job 77 has exceeded its time limit and its allocation has been revoked.",
    ],
    "gpu-memory": [
        GPU_MEMORY,
        "[rank2]: torch.OutOfMemoryError: HIP out of memory. Tried to allocate 896.00 MiB.",
        "RuntimeError: CUDA error: out of memory",
        "n1:41:88 [3] alloc.h:120 NCCL WARN Cuda failure 2 'out of memory'",
        "[TensorRT-LLM][ERROR] CUDA runtime error in ::cudaMalloc(ptr, n): out of memory (buffers.h:90)",
        "[03/07/2026-09:33:41] [TRT-LLM] [RANK 2] [E] Error loading a layer: CUDA out of memory. Tried",
        "(EngineCore_DP0 pid=9) ERROR 03-07 09:33:41 [core.py:7] ValueError: No available memory for the "
        "cache blocks. Try increasing `gpu_memory_utilization`",
        "ValueError: Free memory on device (176.5/178.4 GiB) on startup is less than desired GPU memory "
        "utilization (0.99, 176.6 GiB).",
        "ValueError: The model's max seq len (9000) is larger than the maximum number of tokens that can be "
        "stored in KV cache (512).",
        "ValueError: Loaded weights leave no GPU memory for the KV cache under --mem-fraction-static=0.4.",
        "RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.",
        "RuntimeError: Executor creation failed due to insufficient GPU memory.",
        "[TRT] [E] [allocator.cpp:9] Error Code 1: Cuda Runtime (out of memory)",
    ],
    "host-memory": [
        "slurmstepd: error: Detected 1 oom_kill event in StepId=77.0.",
        "slurmstepd: error: Detected 2 oom-kill event(s) in step 77.batch cgroup.",
        "srun: error: n2: tasks 4-7: Out Of Memory",
        "OSError: [Errno 12] Cannot allocate memory",
        "RuntimeError: [enforce fail at alloc_cpu.cpp:9] DefaultCPUAllocator: can't allocate memory",
        "  what():  std::bad_alloc",
        "MemoryError",
        "slurmstepd: error: StepId=77.0 exceeded memory limit (2097152 > 1048576), being killed",
    ],
    "disk-full": [
        "OSError: [Errno 28] No space left on device: '/root/.triton/cache/a'",
        "tar: lib/libtorch.so: Cannot write: Disk quota exceeded",
        "docker: failed to register layer: write /lib/a.so: no space left on device.",
    ],
    "gpu-fault": [
        "RuntimeError: CUDA error: uncorrectable ECC error encountered",
        "NVRM: Xid (PCI:0000:0b:00): 119, pid=7",
    ],
    "port-in-use": [
        PORT,
        "ValueError: metrics_port at 40290 is not available in 30 seconds.",
        "zmq.error.ZMQError: Address already in use (addr='tcp://10.0.0.2:5557')",
        "torch.distributed.DistNetworkError: The server socket has failed to listen on any local network "
        "address. port: 29500, useIpv6: false, code: -98, name: EADDRINUSE",
        "ERROR:    [Errno 98] error while attempting to bind on ('::', 8888): address already in use",
    ],
    "hub-refusal": [
        "OSError: You are trying to access a gated repo.",
        "Error: Access denied. This repository requires approval.",
        "OSError: org/m is not a local folder and is not a valid model identifier",
        "huggingface_hub.errors.GatedRepoError: 403 Client Error. (Request ID: Root=1-aa)",
        "requests.exceptions.HTTPError: 401 Client Error: Unauthorized for url: https://huggingface.co/org/m",
    ],
    "hub-unavailable": [
        "httpx.HTTPStatusError: Client error '429 Too Many Requests' for url 'https://huggingface.co/api/m'",
        "huggingface_hub.errors.HfHubHTTPError: 429 Client Error: Too Many Requests for url: https://hf.co/api",
        "OSError: We couldn't connect to 'https://huggingface.co' to load the files",
    ],
    "registry-refusal": [
        'docker: Error response from daemon: Head "https://ghcr.io/v2/org/a/manifests/2": denied.',
        "import: error: enroot could not import: docker://org/a:2 (HTTP 401)",
        'docker: Error response from daemon: failed to resolve reference "ghcr.io/org/a:2": not found',
        "[ERROR] URL https://nvcr.io/v2/org/engine/manifests/1 returned error code: 401 Unauthorized",
        "slurmstepd: error: pyxis:     [ERROR] URL https://ghcr.io/v2/a/manifests/2 returned error code: 404",
        "docker: Error response from daemon: pull access denied for org/engine, repository does not exist",
    ],
    "registry-unavailable": [
        "import: error: enroot could not import: docker://org/a:2 (HTTP 429)",
        "slurmstepd: error: pyxis:     curl: (7) Failed to connect to registry.example port 443",
        "[ERROR] URL https://registry-1.docker.io/v2/org/a/manifests/1 returned error code: 429",
        "docker: Error response from daemon: toomanyrequests: You have reached your pull rate limit.",
    ],
    "missing-weights": [
        "OSError: Incorrect path_or_model_id: '/scratch/models/M'.",
        "ValueError: Couldn't instantiate the backend tokenizer from one of:",
        "FATAL: Model 'M' not found. Searched:",
        "FileNotFoundError: [Errno 2] No such file or directory: '/models/Qwen3.5/config.json'",
        "LocalEntryNotFoundError: Cannot find an appropriate cached snapshot folder for the revision",
        "RuntimeError: Cannot find any model weights with `/model`",
        "huggingface_hub.errors.HFValidationError: Repo id must be in the form 'repo_name' or "
        "'namespace/repo_name': '/scratch/models/M'.",
        "  Value error, Invalid repository ID or local directory specified: '/model'.",
        "OSError: /model does not appear to have a file named config.json.",
        "FileNotFoundError: No such file or directory: /model/model-00017-of-00163.safetensors",
        "safetensors_rust.SafetensorError: Error while deserializing header: incomplete metadata",
    ],
    "network": [
        "fatal: unable to access 'https://github.com/a/b.git/': Could not resolve host: github.com",
        "  Caused by: dns error: failed to lookup address information",
    ],
    "slurm-unavailable": [
        "srun: error: Unable to allocate resources: Unable to contact slurm controller (connect failure)",
        "salloc: error: Unable to allocate resources: Connection timed out",
    ],
    "slurm-refusal": [
        "salloc: error: Job submit/allocate failed: Invalid partition name specified",
        "sbatch: error: Batch job submission failed: Job dependency problem",
        "sbatch: error: invalid partition specified: gpu",
    ],
    "fabric": [
        f"[rank9]:[E307 09:43:41.031 ProcessGroupNCCL.cpp:632] {WATCHDOG}",
        "RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)",
        "n1:41:88 [0] net_ib.cc:9 NCCL WARN NET/IB: Got completion from peer 10.0.0.3 with status=12",
        "E0307 09:33:41.551047 82 worker_pool.cpp:2] A slice failed: transport retry counter exceeded",
        "nixl._bindings.nixlBackendError: NIXL_ERR_BACKEND",
    ],
    "gpu-held": [
        "RuntimeError: The memory capacity is unbalanced. Some GPUs may be occupied.",
        "Error: GPUs still draining prior job's memory after 15min",
    ],
    "node-unhealthy": [
        "Failed to initialize NVML: Driver/library version mismatch",
        "enroot-aufs2ovlfs: failed to set capabilities: Operation not permitted",
        "permission denied while trying to connect to the docker API at unix:///var/run/docker.sock",
    ],
    "slurm-held": [
        "launcher: error: giving up job 77, which Slurm will not start by itself: JobHoldMaxRequeue"
    ],
    "missing-mount": [
        "srun: error: pyxis: --container-mounts: source path does not exist: /data",
        "enroot-mount: failed to mount: /data at /run/pyxis_77.0/data: No such file or directory",
    ],
    "wrong-image": [
        "enroot-switchroot: failed to execute: /bin/sh: Exec format error",
        "RuntimeError: HIP error: invalid device function",
    ],
    "broken-image": ["slurmstepd: error: pyxis:     [ERROR] Invalid image format: /images/a.sqsh"],
    "missing-software": [
        "ImportError: /lib/_C.so: undefined symbol: _ZN3c10",
        "a.sh: line 3: jq: command not found",
    ],
    "storage": ["OSError: [Errno 5] Input/output error"],
    "permission": [
        "OSError: [Errno 30] Read-only file system: '/model/.cache'",
        "sudo: a password is required",
    ],
    "service-start": ["RuntimeError: etcd failed to start"],
    "engine-hang": ["TimeoutError: RPC call to execute_model timed out."],
    "fabric-setup": [
        "n1:41:41 [0] bootstrap.cc:48 NCCL WARN Bootstrap : no socket interface found",
        "ibgda.cpp:2234: NULL value Unable to create ah.",
        "E0605 10:48:27.885119 10136 rdma_context.cpp:203] Failed to register memory 0x7b: Invalid argument",
    ],
    "rendezvous": ["torch.distributed.DistNetworkError: The client socket has timed out after 600s"],
    "bad-setting": [
        "serve: error: argument --size: invalid int value: ''",
        "Error: No such option: --size",
        "ValueError: the plan is odd",
        "AssertionError: The chunk size should be a multiple of the block size",
        "Error: KV_OFFLOADING must be set for agentic benchmarks",
        "docker: invalid reference format.",
    ],
    "engine-crash": [
        "KeyError: 'layers.3.w13'",
        "ValueError: not enough values to unpack (expected 6, got 5)",
        "srun: error: n2: task 3: Segmentation fault (core dumped)",
        "ninja: build stopped: subcommand failed.",
        "AttributeError: 'MooncakeKVManager' object has no attribute 'a'",
    ],
    "worker-exit": ["[ERROR] Critical process 'decode_0_n2' exited with code 137"],
    "health-timeout": [
        UNHEALTHY,
        "RuntimeError: Server did not become healthy",
        "ERROR: Timeout after 1800 seconds waiting for ports to open.",
    ],
}

LOOK_ALIKES = [
    'time="2026-03-07T09:33:41Z" level=warning msg="bind: address already in use"',
    "[7] 2026/03/07 09:33:41.2 [WRN] No space left on device for a stream",
    "ERROR 03-07 09:33:41 [serving.py:3] ValueError: This model's maximum context length is 4096 tokens.",
    "[Errno 2] No such file or directory: '/root/.cache/vllm/torch_compile_cache/3f/config.json'",
    "ERROR: ld.so: object 'a.so' cannot be preloaded (cannot open shared object file): ignored.",
    "n1:41:88 [0] net_ib.cc:9 NCCL WARN NET/IB : mlx5_0:1 Got async error event: port active",
    "curl: (22) The requested URL returned error: 404",
    '{"level":"WARN","message":"Address already in use"}',
    "WARNING - autotuner.py:13 - [Autotuner]: CUDA out of memory, falling back to default tactic",
    "[03/07/2026-09:33:41] [TRT-LLM] [RANK 0] [W] CUDA out of memory in a warm-up of 16384 tokens",
    "[rank1]:[W307 09:33:41.2 socket.cpp:4] [c10d] The server socket could not bind: Address already in use",
    "INFO 03-07 09:33:41 [utils.py:6] Port 8001 is already in use, trying port 8002",
    "\x1b[33m WARN\x1b[0m dynamo_runtime: Health check failed after 3 attempts",
    "[2026-03-07 09:33:41 TP0] KV cache pool is full. Retract requests. #retracted_reqs: 4",
    "[2026-03-07 09:33:41 TP0] Decode out of memory happened. #retracted_reqs: 2, #new_token_ratio: 0.1",
    "[2026-03-07 09:33:41] Ignore import error when loading a model: ModuleNotFoundError: no module 'x'",
    "ERROR 03-07 09:33:41 [repo_utils.py:4] Error retrieving safetensors: Repo id must be in the form 'a/b'",
    "HTTP Error 429 thrown while requesting HEAD https://huggingface.co/org/m. Retrying in 2s [Retry 1/5].",
    "requests.exceptions.HTTPError: 429 Client Error: Too Many Requests for url: http://localhost:8888/v1",
    "n1:41:41 [0] NCCL INFO NCCL_ASYNC_ERROR_HANDLING set by environment to 1",
    "n1:41:41 [0] ibvwrap.cc:9 NCCL WARN Failed to open libibverbs.so[.1]",
    "server_args=ServerArgs(watchdog_timeout=300, dist_timeout=None, preemption_mode=None)",
    "WARNING 03-07 09:33:41 [scheduler.py:1] Sequence group 7 is preempted by PreemptionMode.RECOMPUTE",
    "Model is not ready, waiting for 4 prefills and 1 decodes to spin up.",
    "curl: (7) Failed to connect to 0.0.0.0 port 8888 after 0 ms: Connection refused",
    "+ grep -q 'No space left on device' server.log",
    '    raise ValueError("No available memory for the cache blocks. "',
    "    except torch.OutOfMemoryError:",
    "RuntimeError: [gloo/transport/tcp/pair.cc:5] Connection closed by peer [10.0.0.3]:4410",
]
