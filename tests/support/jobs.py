"""A job of each kind, as the workflows describe it."""

SINGLE = {
    "RUNNER_NAME": "h200-cw_00",
    "FRAMEWORK": "sglang",
    "MODEL_PREFIX": "dsr1",
    "PRECISION": "fp8",
    "MODEL": "deepseek-ai/DeepSeek-R1-0528",
    "IMAGE": "nvcr.io/org/engine:1",
    "TP": "4",
    "HF_HUB_CACHE": "/mnt/hf_hub_cache/",
}
MULTI = {
    "RUNNER_NAME": "b300-nv_01",
    "FRAMEWORK": "dynamo-sglang",
    "MODEL_PREFIX": "dsv4",
    "PRECISION": "fp4",
    "MODEL": "deepseek-ai/DeepSeek-V4-Pro",
    "IMAGE": "lmsysorg/sglang:v1",
    "IS_MULTINODE": "true",
    "ISL": "8192",
    "OSL": "1024",
    "CONFIG_FILE": "recipes/toy.yaml",
}
B300_PORT = 19401
# The revision of srt-slurm that MULTI gets without power.
B300_REF = "c180328b98c3793ca84a1e24a030f90545eb7d5d"
RESULT = "result_sa-bench_isl_8192_osl_1024_conc8_gpus_16_ctx_8_gen_8.json"
TARBALL = "multinode_server_logs.tar.gz"
STAMPS = ("power-producer-sha.txt", "exporter-image.sha256")
GB200 = {"RUNNER_NAME": "gb200-nv_0", "FRAMEWORK": "dynamo-vllm"}
MI355X = {"RUNNER_NAME": "mi355x-amds_00", "FRAMEWORK": "sglang-disagg"}
