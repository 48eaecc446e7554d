# yaml-language-server: $schema=runners.schema.json
#
# Every fact about a cluster, once. docs/config.md explains the format.
# Check an edit with `./resolver.pyz validate`, and see what it changes with `./resolver.pyz diff`.
# "PR 1234", here and in the launchers, is a pull request of SemiAnalysisAI/InferenceX: the one that gives the reason,
# or else the last that touched the value there.

# Any other FRAMEWORK is refused, so that a slip cannot fall through to a default.
frameworks:
  - sglang
  - trt
  - vllm
  - atom
  - dynamo-sglang
  - dynamo-trt
  - dynamo-vllm
  - llmd-vllm
  - tilert
  - sglang-disagg
  - atom-disagg
  - vllm-disagg

paths:
  cluster:b200-cw:
    runner-root:
      path: /tmp/gharunner  # Each worker's own /tmp, which the login node does not see (PR 1131).
      node-local: true
    hf-cache-dir: ${runner-root}/hf-hub-cache
    squash-dir: ${runner-root}/squash
  cluster:b200-dgxc:
    lustre-root: /lustre/fsw
    home-mount: /home/sa-shared
    scratch-dir: /scratch/fsw
    model-weights-dir: ${lustre-root}/models  # Owned by root.
    model-staging-dir: ${lustre-root}/gharunners/models  # Day-zero models go here.
    kimi-k26-root:
      path: ${model-weights-dir}/Kimi-K2.6-NVFP4
      node-local: true  # The login node does not have these weights (PR 2360).
    hf-cache-dir:
      path: ${lustre-root}/gharunners/hf-hub-cache
      create: true
    aiperf-cache-dir:
      path: ${lustre-root}/gharunners/aiperf-cache
      create: true
    squash-dir:
      - when:
          multinode: true
          framework: dynamo-vllm
          model-prefix: minimaxm2.5
        path: /home/slurm-shared/gharunners/squash  # No reason is recorded (PR 1649).
        override: B200_SQUASH_DIR
      - when:
          multinode: true
        path: ${home-mount}/containers
        override: B200_SQUASH_DIR
      - path: ${home-mount}/containers
    tilert-weights-dir:
      when:
        framework: tilert
      path: ${model-staging-dir}/${MODEL_PREFIX}-${PRECISION}-tilert-8shard
      override: TILERT_WEIGHTS_DIR
  cluster:b200-nb:
    hf-cache-dir: /mnt/data/gharunners/hf-hub-cache
  cluster:b200-nscale:
    home-mount: /data/home/sa-shared
    squash-dir: ${home-mount}/containers
    hf-cache-dir:
      path: ${home-mount}/gharunners/hf-hub-cache
      create: true
    aiperf-cache-dir:
      path: ${home-mount}/gharunners/aiperf-cache
      create: true
    model-weights-dir:
      path: /scratch/models  # The nodes' NVMe loads large models much faster (PR 2390).
      node-local: true
  cluster:b300-nv:
    data-root: /data
    squash-dir: ${data-root}/squash
    model-staging-dir: ${data-root}/models  # Models that are not staged download here.
    model-weights-dir:
      path: /scratch/models  # Read-only.
      node-local: true
    ucx-dir: /opt/ucx-no-ud
  cluster:gb200-nv:
    lustre-root: /mnt/lustre01
    shared-root: ${lustre-root}/users-public/sa-shared
    squash-dir: ${shared-root}
    run-dir:
      path: ${shared-root}/gha-runs  # For clones that compute nodes must see (PR 1642).
      writable: true
    sglang-config-dir: ${lustre-root}/artifacts/sglang-configs/1k1k
    hf-cache-dir:
      path: ${shared-root}/hf-hub-cache
      create: true
    aiperf-cache-dir:
      path: ${shared-root}/ai-perf-cache
      create: true
    dynamo-wheels-dir:
      path: ${run-dir}/dynamo-wheels
      create: true
    model-weights-dir:
      path: ${lustre-root}/models
      node-local: true  # It is shared, but the login node does not see it reliably (PR 2615).
    scratch-dir:
      path: /mnt/numa1
      node-local: true
  cluster:gb300-nv:
    home-mount: /data/home/sa-shared  # The same storage under /home answers ELOOP here (PR 1571).
    squash-dir: ${home-mount}/gharunners/squash
    aiperf-cache-dir: ${home-mount}/gharunners/ai-perf-cache
    hf-cache-dir:
      path: ${home-mount}/gharunners/hf-hub-cache
      create: true
    dynamo-wheels-dir:
      path: ${home-mount}/gharunners/dynamo-wheels
      create: true
    model-staging-dir: /data/models
    model-weights-dir:
      path: /scratch/models  # The nodes' SSDs are faster than NFS (PR 1571).
      node-local: true
  cluster:h100-cr:
    hf-cache-dir: /home/ubuntu/hf_hub_cache
  cluster:h100-cw:
    runner-root: /mnt/vast/gharunner
    hf-cache-dir: ${runner-root}/hf-hub-cache
    squash-dir: ${runner-root}/squash
  cluster:h100-dgxc:
    lustre-root: /mnt/nfs/lustre
    home-mount: /mnt/nfs/sa-shared
    squash-dir: ${lustre-root}/containers
    model-weights-dir: ${lustre-root}/models
    container-image-dir: ${home-mount}/containers
    hf-cache-dir: ${home-mount}/gharunners/hf-hub-cache
    aiperf-cache-dir: ${home-mount}/gharunners/ai-perf-cache
    uv-dir: ${home-mount}/.uv  # Compute nodes must see uv, its cache and its Pythons (PR 1000).
  cluster:h200-cw:
    runner-root: /mnt/vast/gharunner
    hf-cache-dir: ${runner-root}/hf-hub-cache
    aiperf-cache-dir: ${runner-root}/ai-perf-cache
    squash-dir: ${runner-root}/squash
  cluster:h200-dgxc:
    data-root: /data
    home-mount: /home/sa-shared
    model-weights-dir: /models
    squash-dir: ${data-root}/containers
    container-image-dir:
      path: ${data-root}/gharunners/containers
      writable: true
    hf-cache-dir:
      path: ${model-weights-dir}/gharunners/hf-hub-cache
      override: HF_HUB_CACHE_MOUNT
    aiperf-cache-dir:
      path: ${home-mount}/gharunners/ai-perf-cache
      override: AIPERF_MMAP_CACHE_HOST_PATH
      create: true
  cluster:h200-nb:
    runner-root: /mnt/data/gharunners
    hf-cache-dir: ${runner-root}/hf-hub-cache
    aiperf-cache-dir: ${runner-root}/ai-perf-cache
  cluster:mi300x-amds:
    hf-cache-dir:
      path: /raid/hf-hub-cache  # Moved off the NFS home to each node's RAID (PR 987).
      node-local: true
    squash-dir:
      path: ${hf-cache-dir}/runtime-cache/enroot  # No reason is recorded for keeping images in the Hub cache (PR 2563).
      create: true
  cluster:mi325x-amds:
    raid-root:
      path: /raid  # The old folders did not survive a reinstall of the nodes (PR 1827).
      node-local: true
    hf-cache-dir: ${raid-root}/hf-hub-cache
    squash-dir: ${raid-root}/squash
  cluster:mi325x-tw:
    hf-cache-dir:
      path: /home/gharunner/hf_hub_cache
      override: HF_HUB_CACHE_MOUNT
      create: true
  cluster:mi355x-amds:
    share-root: /it-share
    local-root:
      path: /var/lib  # Each node's NVMe (PR 495).
      node-local: true
    squash-dir: ${local-root}/squash
    model-weights-dir: ${share-root}/data
    aiperf-cache-dir: ${share-root}/aiperf-cache
    vllm-cache-dir: ${share-root}/gharunners/.cache/vllm
    hf-cache-dir:
      - when:  # Shared: this avoids a stale DeepSeek (PR 1311), and the nodes have no MiniMax (PR 1725).
          - model: deepseek-ai/DeepSeek-V4-Pro
            framework:
              - vllm
              - atom
          - model:
              - MiniMaxAI/MiniMax-M3*
              - amd/MiniMax-M3*
        path: ${share-root}/hf-hub-cache
      - path: ${local-root}/hf-hub-cache
  cluster:rtx6000pro-lat:
    hf-cache-dir:
      path: /var/lib/inferencex/hf-hub-cache
      override: HF_HUB_CACHE_MOUNT
      create: true

# cluster -> framework -> model prefix -> precision
models:
  cluster:b200-dgxc:
    default:
      dsr1:
        fp4:
          model-paths:
            - ${scratch-dir}/models/DeepSeek-R1-0528-NVFP4-v2  # The copy on Lustre is gone (PR 1962).
          srt-slurm-model-prefix: dsr1
          hub-ids:
            - deepseek-r1-fp4
            - nvidia/DeepSeek-R1-0528-NVFP4-v2
            - nvidia/DeepSeek-R1-0528-FP4-V2
        fp8:
          model-paths:
            - ${model-weights-dir}/dsr1-0528-fp8
          srt-slurm-model-prefix: dsr1-fp8
          hub-ids: deepseek-ai/DeepSeek-R1-0528
      dsv4:
        fp4:
          when:
            - multinode: false  # On several nodes, only vLLM has recipes for it (PR 1317).
            - framework: dynamo-vllm
          model-paths:
            - ${model-weights-dir}/deepseek-v4-pro  # No reason is recorded for three spellings (PR 1317).
            - ${model-weights-dir}/dsv4-pro
            - ${model-weights-dir}/DeepSeek-V4-Pro
          allow-model-path-override: true
          srt-slurm-model-prefix: deepseek-v4-pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
      glm5:
        fp4:
          model-paths:
            - ${model-weights-dir}/GLM-5-NVFP4
          srt-slurm-model-prefix: glm5-fp4
          hub-ids: nvidia/GLM-5-NVFP4
        fp8:
          model-paths:
            - ${model-weights-dir}/GLM-5-FP8
          srt-slurm-model-prefix: glm5-fp8
          hub-ids: zai-org/GLM-5-FP8
      glm5.1:
        fp8:
          model-paths:
            - ${home-mount}/models/GLM-5.1-FP8  # Retired from the tree that only root can write (PR 2533).
          srt-slurm-model-prefix: glm5.1-fp8
          hub-ids: zai-org/GLM-5.1-FP8
      glm5.2:
        fp4:
          model-paths:
            - ${model-weights-dir}/GLM-5.2-NVFP4
            - ${scratch-dir}/models/GLM-5.2-NVFP4
            - ${model-staging-dir}/GLM-5.2-NVFP4
          require-weights: true  # A broken download leaves a directory without any (PR 2448).
          fallback: ${model-staging-dir}/GLM-5.2-NVFP4  # The job can download to here.
          allow-model-path-override: true
          srt-slurm-model-prefix: glm5.2-fp4
          hub-ids: nvidia/GLM-5.2-NVFP4
      gptoss:
        fp4:
          model-paths:
            - ${model-weights-dir}/gpt-oss-120b
          srt-slurm-model-prefix: gptoss
          hub-ids: openai/gpt-oss-120b
      kimik2.5:
        fp4:
          model-paths:
            - ${model-weights-dir}/Kimi-K2.5-NVFP4
          srt-slurm-model-prefix: kimik2.5-fp4
          hub-ids: nvidia/Kimi-K2.5-NVFP4
        int4:
          model-paths:
            - ${model-weights-dir}/Kimi-K2.5
          srt-slurm-model-prefix: kimik2.5
          hub-ids: moonshotai/Kimi-K2.5
      kimik2.6:
        fp4:
          model-paths:
            - ${kimi-k26-root}
          override: MODEL_PATH
          srt-slurm-model-prefix: kimi-k2.6-nvfp4
          hub-ids: nvidia/Kimi-K2.6-NVFP4
      kimik3:
        fp4:
          model-paths:
            - ${model-weights-dir}/Kimi-K3
          srt-slurm-model-prefix: kimik3
          hub-ids: moonshotai/Kimi-K3
      minimaxm2.5:
        fp4:
          model-paths:
            - ${model-weights-dir}/MiniMax-M2.5-NVFP4
          srt-slurm-model-prefix: minimax-m2.5-nvfp4
          hub-ids: nvidia/MiniMax-M2.5-NVFP4
        fp8:
          model-paths:
            - ${model-weights-dir}/MiniMax-M2.5
          srt-slurm-model-prefix: minimax-m2.5-fp8
          hub-ids: MiniMaxAI/MiniMax-M2.5
      minimaxm3:
        fp4:
          model-paths:
            - ${scratch-dir}/models/MiniMax-M3-NVFP4  # It was staged there, not on Lustre (PR 1932).
          srt-slurm-model-prefix: nvidia/MiniMax-M3-NVFP4
          hub-ids: nvidia/MiniMax-M3-NVFP4
        fp8:
          model-paths:
            - ${model-staging-dir}/MiniMax-M3-MXFP8  # A day-zero model, which root has not staged (PR 1723).
          srt-slurm-model-prefix: minimax-m3-mxfp8
          hub-ids: MiniMaxAI/MiniMax-M3-MXFP8
      qwen3.5:
        bf16:
          model-paths:
            - ${model-weights-dir}/Qwen3.5-397B-A17B
          srt-slurm-model-prefix: qwen3.5
          hub-ids: Qwen/Qwen3.5-397B-A17B
        fp8:
          model-paths:
            - ${model-weights-dir}/Qwen3.5-397B-A17B-FP8
          srt-slurm-model-prefix: qwen3.5-fp8
          hub-ids: Qwen/Qwen3.5-397B-A17B-FP8
        fp4:
          # Two exports share this key: SGLang moved to V2, and TRT-LLM did not (PR 2205).
          - when:
              model: "*NVFP4-V2"
            model-paths:
              - ${scratch-dir}/models/Qwen3.5-397B-A17B-NVFP4-V2
            srt-slurm-model-prefix: qwen3.5-fp4
            hub-ids: nvidia/Qwen3.5-397B-A17B-NVFP4-V2
          - model-paths:
              - ${model-weights-dir}/Qwen3.5-397B-A17B-NVFP4
            srt-slurm-model-prefix: qwen3.5-fp4
            hub-ids: nvidia/Qwen3.5-397B-A17B-NVFP4
  cluster:b200-nscale:
    dynamo-sglang:
      dsv4:
        fp4:
          model-paths:
            - ${model-weights-dir}/DeepSeek-V4-Pro
          override: MODEL_PATH
          srt-slurm-model-prefix: deepseek-v4-pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
    dynamo-vllm:
      dsv4:
        fp4:
          model-paths:
            - ${model-weights-dir}/DeepSeek-V4-Pro
          override: MODEL_PATH
          srt-slurm-model-prefix: deepseek-v4-pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
      kimik2.6:
        fp4:
          model-paths:
            - ${model-weights-dir}/Kimi-K2.6-NVFP4
          override: MODEL_PATH
          srt-slurm-model-prefix: kimi-k2.6-nvfp4
          hub-ids: nvidia/Kimi-K2.6-NVFP4
      kimik3:
        fp4:
          model-paths:
            - ${model-weights-dir}/Kimi-K3
          override: MODEL_PATH
          srt-slurm-model-prefix: kimik3
          hub-ids: moonshotai/Kimi-K3
  cluster:b300-nv:
    default:
      default:
        default:
          # A single-node job finds its model by name: staged, or else to be downloaded.
          - when:
              multinode: false
              model-basename:
                - DeepSeek-R1-0528
                - DeepSeek-R1-0528-NVFP4-v2
                - DeepSeek-V4-Flash
                - DeepSeek-V4-Pro
                - DeepSeek-V4-Pro-0813
                - GLM-5-FP8
                - GLM-5-NVFP4
                - GLM-5.1
                - Kimi-K2.5
                - Kimi-K2.5-NVFP4
                - Kimi-K2.6
                - Kimi-K2.6-NVFP4
                - Kimi-K3
                - MiniMax-M2.5
                - MiniMax-M2.5-NVFP4
                - MiniMax-M2.7
                - MiniMax-M2.7-NVFP4
                - MiniMax-M3
                - MiniMax-M3-NVFP4
                - Qwen3.5-397B-A17B
                - Qwen3.5-397B-A17B-FP8
                - Qwen3.5-397B-A17B-NVFP4
                - Qwen3.5-397B-A17B-NVFP4-V2
                - gpt-oss-120b
            model-paths:
              - ${model-weights-dir}/${MODEL_BASENAME}
          - when:
              multinode: false
            model-paths:
              - ${model-staging-dir}/${MODEL_BASENAME}
      dsr1:
        fp4:
          when:
            multinode: true
          model-paths:
            - ${model-staging-dir}/dsr1-fp4
          srt-slurm-model-prefix: dsr1
          served-model-name: deepseek-r1-fp4
          hub-ids:
            - deepseek-r1-fp4
            - nvidia/DeepSeek-R1-0528-NVFP4-v2
            - nvidia/DeepSeek-R1-0528-FP4-V2
        fp8:
          when:
            multinode: true
          model-paths:
            - ${model-staging-dir}/dsr1-fp8
          srt-slurm-model-prefix: dsr1-fp8
          served-model-name: deepseek-r1-fp8
          hub-ids: deepseek-ai/DeepSeek-R1-0528
      kimik2.5:
        fp4:
          when:
            multinode: false
          model-paths:
            - ${model-staging-dir}/${MODEL_BASENAME}  # Not the staged copy. No reason is recorded (PR 2513).
    dynamo-sglang:
      dsv4:
        fp4:
          when:
            multinode: true
          model-paths:
            - ${model-weights-dir}/DeepSeek-V4-Pro
          override: MODEL_PATH
          srt-slurm-model-prefix: deepseek-v4-pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
    dynamo-vllm:
      dsv4:
        fp4:
          when:
            multinode: true
          model-paths:
            # No reason is recorded for three spellings (PR 1304).
            - ${model-staging-dir}/dsv4-pro
            - ${model-staging-dir}/deepseek-v4-pro
            - ${model-staging-dir}/DeepSeek-V4-Pro
          allow-model-path-override: true
          srt-slurm-model-prefix: deepseek-v4-pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
      minimaxm2.5:
        fp4:
          when:
            multinode: true
          model-paths:
            - ${model-staging-dir}/MiniMax-M2.5-NVFP4
          srt-slurm-model-prefix: minimax-m2.5-nvfp4
          hub-ids: nvidia/MiniMax-M2.5-NVFP4
        fp8:
          when:
            multinode: true
          model-paths:
            - ${model-staging-dir}/MiniMax-M2.5
          srt-slurm-model-prefix: minimax-m2.5-fp8
          hub-ids: MiniMaxAI/MiniMax-M2.5
      minimaxm3:
        fp4:
          when:
            multinode: true
          model-paths:
            - ${model-weights-dir}/MiniMax-M3-NVFP4
          srt-slurm-model-prefix: nvidia/MiniMax-M3-NVFP4
          hub-ids: nvidia/MiniMax-M3-NVFP4
        fp8:
          when:
            multinode: true
          model-paths:
            - ${model-staging-dir}/MiniMax-M3-MXFP8
          srt-slurm-model-prefix: MiniMaxAI/MiniMax-M3-MXFP8
          hub-ids: MiniMaxAI/MiniMax-M3-MXFP8
  cluster:gb200-nv:
    default:
      default:
        default:
          when:  # These frameworks download a model that is not mapped.
            framework:
              - dynamo-sglang
              - vllm
          fallback: ${MODEL}
    dynamo-sglang:
      dsr1:
        fp4:
          model-paths:
            - ${model-weights-dir}/deepseek-r1-0528-fp4-v2/
          srt-slurm-model-prefix: dsr1-fp4
          hub-ids:
            - deepseek-r1-fp4
            - nvidia/DeepSeek-R1-0528-NVFP4-v2
            - nvidia/DeepSeek-R1-0528-FP4-V2
        fp8:
          model-paths:
            - ${model-weights-dir}/deepseek-r1-0528
          srt-slurm-model-prefix: dsr1-fp8
          hub-ids: deepseek-ai/DeepSeek-R1-0528
      dsv4:
        fp4:
          - when:
              power: true
            model-paths:
              # The Lustre path below was missing when the lane was tried (PR 2507).
              - ${scratch-dir}/models/DeepSeek-V4-Pro
            srt-slurm-model-prefix: deepseek-v4-pro
            hub-ids: deepseek-ai/DeepSeek-V4-Pro
          - model-paths:
              - ${model-weights-dir}/deepseek-v4-pro  # Not DeepSeek-V4-Pro beside it, and said to be FP8 (PR 1675).
            srt-slurm-model-prefix: deepseek-v4-pro
            hub-ids: deepseek-ai/DeepSeek-V4-Pro
      glm5.1:
        fp4:
          model-paths:
            - ${model-weights-dir}/GLM-5.1-NVFP4
          srt-slurm-model-prefix: glm-5-fp4  # Its recipes use the alias of GLM-5 (PR 1780).
          hub-ids: nvidia/GLM-5.1-NVFP4
        fp8:
          model-paths:
            - ${model-weights-dir}/GLM-5.1-FP8
          srt-slurm-model-prefix: glm-5.1-fp8
          hub-ids: zai-org/GLM-5.1-FP8
      glm5.2:
        fp4:
          model-paths:
            - ${shared-root}/models/GLM-5.2-NVFP4  # No reason is recorded for this folder (PR 2620).
          srt-slurm-model-prefix: glm-5.2-fp4
          hub-ids: nvidia/GLM-5.2-NVFP4
      qwen3.5:
        fp4:
          model-paths:
            - ${model-weights-dir}/Qwen3.5-397B-A17B-NVFP4-V2
          srt-slurm-model-prefix: qwen3.5-fp4
          hub-ids: nvidia/Qwen3.5-397B-A17B-NVFP4-V2
        fp8:
          model-paths:
            - ${model-weights-dir}/Qwen3.5-397B-A17B-FP8
          srt-slurm-model-prefix: qwen3.5-fp8
          hub-ids: Qwen/Qwen3.5-397B-A17B-FP8
    dynamo-trt:
      dsr1:
        fp4:
          model-paths:
            - ${scratch-dir}/models/DeepSeek-R1-0528-NVFP4-v2
          srt-slurm-model-prefix: dsr1
          served-model-name: deepseek-r1-fp4
          hub-ids:
            - deepseek-r1-fp4
            - nvidia/DeepSeek-R1-0528-NVFP4-v2
            - nvidia/DeepSeek-R1-0528-FP4-V2
        fp8:
          model-paths:
            - ${scratch-dir}/models/DeepSeek-R1-0528
          srt-slurm-model-prefix: dsr1-fp8
          served-model-name: deepseek-r1-fp8
          hub-ids: deepseek-ai/DeepSeek-R1-0528
      glm5:
        fp4:
          model-paths:
            - ${lustre-root}/slurm-shared/glm-model/GLM-5-NVFP4  # Every compute node mounts this folder (PR 1803).
          srt-slurm-model-prefix: nvidia/GLM-5-NVFP4
          served-model-name: glm-5-nvfp4
          hub-ids: nvidia/GLM-5-NVFP4
      gptoss:
        default:
          model-paths:
            - ${model-weights-dir}/gpt-oss-120b
          served-model-name: gpt-oss-120b
          hub-ids: openai/gpt-oss-120b
      kimik2.5:
        fp4:
          model-paths:
            - ${model-weights-dir}/kimi-k2.5-nvfp4
          srt-slurm-model-prefix: nvidia/Kimi-K2.5-NVFP4
          served-model-name: kimi-k2.5-nvfp4
          hub-ids: nvidia/Kimi-K2.5-NVFP4
    dynamo-vllm:
      dsv4:
        fp4:
          model-paths:
            - ${model-weights-dir}/DeepSeek-V4-Pro  # vLLM 0.20.1 cannot load the NVFP4 export (commit 2e9406b6f).
          srt-slurm-model-prefix: deepseek-v4-pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
      kimik2.5:
        fp4:
          model-paths:
            - ${model-weights-dir}/kimi-k2.5-nvfp4
          srt-slurm-model-prefix: kimi-k2.5-nvfp4
          hub-ids: nvidia/Kimi-K2.5-NVFP4
      kimik3:
        fp4:
          model-paths:
            - ${scratch-dir}/models/Kimi-K3  # It starts faster from NVMe, so every node needs a copy (PR 2404).
          srt-slurm-model-prefix: kimi-k3
          hub-ids: moonshotai/Kimi-K3
      minimaxm2.5:
        fp4:
          model-paths:
            - ${model-weights-dir}/MiniMax-M2.5-NVFP4
          srt-slurm-model-prefix: minimax-m2.5-nvfp4
          hub-ids: nvidia/MiniMax-M2.5-NVFP4
        fp8:
          model-paths:
            - ${model-weights-dir}/MiniMax-M2.5
          srt-slurm-model-prefix: minimax-m2.5-fp8
          hub-ids: MiniMaxAI/MiniMax-M2.5
      minimaxm3:
        fp4:
          model-paths:
            - ${model-weights-dir}/MiniMax-M3-NVFP4
          srt-slurm-model-prefix: minimax-m3-nvfp4
          hub-ids: nvidia/MiniMax-M3-NVFP4
        fp8:
          model-paths:
            - ${model-weights-dir}/MiniMax-M3-MXFP8
          srt-slurm-model-prefix: minimax-m3-mxfp8
          hub-ids: MiniMaxAI/MiniMax-M3-MXFP8
    llmd-vllm:
      dsv4:
        fp4:
          model-paths:
            - ${scratch-dir}/models/DeepSeek-V4-Pro
          model-name: deepseek-ai/DeepSeek-V4-Pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
  cluster:gb300-nv:
    default:
      dsr1:
        fp4:
          model-paths:
            - ${model-weights-dir}/DeepSeek-R1-0528-NVFP4-v2
          srt-slurm-model-prefix: dsr1
          served-model-name: deepseek-r1-fp4
          hub-ids:
            - deepseek-r1-fp4
            - nvidia/DeepSeek-R1-0528-NVFP4-v2
            - nvidia/DeepSeek-R1-0528-FP4-V2
        fp8:
          model-paths:
            - ${model-weights-dir}/DeepSeek-R1-0528
          srt-slurm-model-prefix: dsr1-fp8
          served-model-name: deepseek-r1-fp8
          hub-ids: deepseek-ai/DeepSeek-R1-0528
      dsv4:
        fp4:
          model-paths:
            - ${model-weights-dir}/DeepSeek-V4-Pro
          srt-slurm-model-prefix: deepseek-v4-pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
      glm5:
        fp4:
          model-paths:
            - ${model-weights-dir}/GLM-5-NVFP4
          srt-slurm-model-prefix: glm-5-fp4
          hub-ids: nvidia/GLM-5-NVFP4
        fp8:
          model-paths:
            - ${model-weights-dir}/GLM-5-FP8
          srt-slurm-model-prefix: glm-5-fp8
          hub-ids: zai-org/GLM-5-FP8
      glm5.1:
        fp4:
          model-paths:
            - ${model-weights-dir}/GLM-5.1-NVFP4
          srt-slurm-model-prefix: glm-5-fp4  # Its recipes use the alias of GLM-5 (PR 2114).
          hub-ids: nvidia/GLM-5.1-NVFP4
      glm5.2:
        fp4:
          model-paths:
            - ${model-weights-dir}/GLM-5.2-NVFP4
          srt-slurm-model-prefix: glm-5.2-fp4
          hub-ids: nvidia/GLM-5.2-NVFP4
      kimik2.5:
        fp4:
          model-paths:
            - ${model-weights-dir}/Kimi-K2.5-NVFP4
          srt-slurm-model-prefix: nvidia/Kimi-K2.5-NVFP4
          hub-ids: nvidia/Kimi-K2.5-NVFP4
      kimik3:
        fp4:
          model-paths:
            - ${model-weights-dir}/Kimi-K3
          srt-slurm-model-prefix: moonshotai/Kimi-K3
          hub-ids: moonshotai/Kimi-K3
      minimaxm2.5:
        fp4:
          model-paths:
            - ${model-staging-dir}/MiniMax-M2.5-NVFP4
          srt-slurm-model-prefix: minimax-m2.5-nvfp4
          hub-ids: nvidia/MiniMax-M2.5-NVFP4
        fp8:
          model-paths:
            - ${model-staging-dir}/MiniMax-M2.5
          srt-slurm-model-prefix: minimax-m2.5-fp8
          hub-ids: MiniMaxAI/MiniMax-M2.5
      minimaxm3:
        fp8:
          model-paths:
            - ${model-staging-dir}/MiniMax-M3-MXFP8
          srt-slurm-model-prefix: minimax-m3-mxfp8
          hub-ids: MiniMaxAI/MiniMax-M3-MXFP8
      qwen3.5:
        fp4:
          # Two exports share this key, and only some configs moved to V2 (PR 2238).
          - when:
              model: nvidia/Qwen3.5-397B-A17B-NVFP4
            model-paths:
              - ${model-weights-dir}/Qwen3.5-397B-A17B-NVFP4
            srt-slurm-model-prefix: qwen3.5-fp4
            hub-ids: nvidia/Qwen3.5-397B-A17B-NVFP4
          - model-paths:
              - ${model-weights-dir}/Qwen3.5-397B-A17B-NVFP4-V2
            srt-slurm-model-prefix: qwen3.5-fp4
            hub-ids: nvidia/Qwen3.5-397B-A17B-NVFP4-V2
        fp8:
          model-paths:
            - ${model-weights-dir}/Qwen3.5-397B-A17B-FP8
          srt-slurm-model-prefix: qwen3.5-fp8
          hub-ids: Qwen/Qwen3.5-397B-A17B-FP8
    dynamo-trt:
      dsv4:
        fp4:
          model-paths:
            - ${model-weights-dir}/DeepSeek-V4-Pro
          srt-slurm-model-prefix: deepseek-ai/DeepSeek-V4-Pro  # These recipes name the model by its Hub id (PR 1689).
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
      glm5:
        fp4:
          model-paths:
            - ${model-weights-dir}/GLM-5-NVFP4
          srt-slurm-model-prefix: nvidia/GLM-5-NVFP4
          served-model-name: glm-5-nvfp4
          hub-ids: nvidia/GLM-5-NVFP4
      glm5.2:
        fp4:
          when:
            agentic: true
          model-paths:
            - ${model-weights-dir}/GLM-5.2-NVFP4
          srt-slurm-model-prefix: nvidia/GLM-5.2-NVFP4
          served-model-name: GLM-5.2-NVFP4
          hub-ids: nvidia/GLM-5.2-NVFP4
    dynamo-vllm:
      minimaxm3:
        fp4:
          when:
            agentic: true
          model-paths:
            - ${model-weights-dir}/MiniMax-M3-NVFP4
          srt-slurm-model-prefix: nvidia/MiniMax-M3-NVFP4
          hub-ids: nvidia/MiniMax-M3-NVFP4
  cluster:h100-dgxc:
    dynamo-sglang:
      dsr1:
        fp8:
          model-paths:
            - ${model-weights-dir}/dsr1-fp8
          srt-slurm-model-prefix: dsr1-fp8
          hub-ids: deepseek-ai/DeepSeek-R1-0528
    dynamo-trt:
      dsr1:
        fp8:
          model-paths:
            - ${model-weights-dir}/dsr1-fp8
          srt-slurm-model-prefix: DeepSeek-R1-0528
          served-model-name: DeepSeek-R1-0528
          hub-ids: deepseek-ai/DeepSeek-R1-0528
  cluster:h200-dgxc:
    dynamo-sglang:
      dsr1:
        fp8:
          model-paths:
            - ${model-weights-dir}/DeepSeek-R1-0528
          srt-slurm-model-prefix: dsr1-fp8
          hub-ids: deepseek-ai/DeepSeek-R1-0528
      dsv4:
        fp8:
          model-paths:
            - ${hf-cache-dir}/DeepSeek-V4-Pro  # The cache had a copy, and srtctl failed on the Hub id (PR 2364).
          override: DSV4_MODEL_PATH
          srt-slurm-model-prefix: deepseek-v4-pro
          hub-ids: deepseek-ai/DeepSeek-V4-Pro
      glm5.2:
        fp8:
          model-paths:
            - ${model-weights-dir}/GLM-5.2-FP8
          override: GLM52_FP8_MODEL_PATH
          fallback: hf:zai-org/GLM-5.2-FP8  # Also when the override does not exist.
          srt-slurm-model-prefix: glm5.2-fp8
          hub-ids: zai-org/GLM-5.2-FP8
    dynamo-trt:
      dsr1:
        fp8:
          model-paths:
            - ${model-weights-dir}/DeepSeek-R1-0528
          srt-slurm-model-prefix: DeepSeek-R1-0528
          served-model-name: DeepSeek-R1-0528
          hub-ids: deepseek-ai/DeepSeek-R1-0528
    vllm:
      kimik3:
        fp4:
          when:
            multinode: true
          model-paths:
            - ${model-weights-dir}/gharunners/hf-hub-cache/Kimi-K3  # HF_HUB_CACHE_MOUNT does not move it.
          srt-slurm-model-prefix: kimik3
          hub-ids: moonshotai/Kimi-K3

# A cluster that is not here imports on a compute node, to ${squash-dir}.
images:
  cluster:b200-cw:
    when:
      model: openai/gpt-oss-120b
      framework: trt
    import: direct  # As on h200-cw. No reason is recorded (PR 1131).
  cluster:b200-dgxc:
    - when:
        multinode: true
      import: login
      lock-timeout:
        value: 600
        override: B200_SQUASH_LOCK_TIMEOUT
    - import: compute
      lock-timeout:
        value: 600
        override: B200_SQUASH_LOCK_TIMEOUT
  cluster:b200-nb:
    import: direct
  cluster:b200-nscale:
    import: login
    lock-timeout: 3600  # Imports onto the shared home are slow here (PR 2390).
  cluster:b300-nv:
    - when:
        image: "*dcgm-exporter*"
      import: compute
      lock-timeout: 1800  # No reason is recorded for the longer wait (PR 2688).
    - when:
        multinode: true
      import: compute
    - import: login  # One job imports under a lock, and the others wait without a node (PR 1143).
  cluster:gb200-nv:
    import: login
    lock-timeout: 1800  # No reason is recorded for the longer wait (PR 2498).
  cluster:gb300-nv:
    import: compute  # The login node is x86_64, and would import the wrong architecture (PR 1241).
  cluster:h100-cr:
    import: direct
  cluster:h100-dgxc:  # Multi-node jobs import nothing. No reason is recorded (PR 778).
    - when:
        multinode: true
        image: "*nginx*"
      import: pre-staged
    - when:
        multinode: true
        framework: dynamo-sglang
      import: pre-staged
      file: lmsysorg_sglang_v0.5.8.post1-cu130.sqsh  # Whatever IMAGE says. No reason is recorded (PR 778).
    - when:
        multinode: true
      import: pre-staged
      directory: ${container-image-dir}
      separator: +  # The staged files are named so (PR 651).
      drop-registry: true
  cluster:h200-cw:
    when:
      model: openai/gpt-oss-120b
      framework: trt
    import: direct  # It came with a new TRT-LLM image. No reason is recorded (PR 72).
  cluster:h200-dgxc:
    - when:
        multinode: true
        image: "*nginx*"
      import: pre-staged
      separator: +  # The staged files are named so (PR 570).
    - when:
        - image: "*dcgm-exporter*"
        - multinode: true
          model-prefix: glm5.2
      import: compute  # No reason is recorded for importing only these, or for the longer wait (PR 2529).
      directory: ${container-image-dir}
      lock-timeout: 1800
    - when:
        multinode: true
        framework: vllm
      import: pre-staged
      directory: ${container-image-dir}
    - when:
        multinode: true
        framework: dynamo-trt
      import: pre-staged
      separator: +
      drop-registry: true
    - when:
        multinode: true
      import: pre-staged
      separator: +
  cluster:h200-nb:
    import: direct
  cluster:mi325x-tw:
    import: direct
  cluster:rtx6000pro-lat:
    import: direct

# Where a folder is not named, an import uses the one of the site's own enroot.conf.
enroot:
  cluster:b200-dgxc:
    cache:
      when:
        multinode: false
      value: ${HOME}/.cache/enroot  # The runners cannot write enroot's own cache on the nodes (PR 1016).
  cluster:b300-nv:  # On root-squashed NFS, the login node cannot remove an image's whiteout files (PR 1506).
    cache:
      when:
        multinode: false
      value: private
    data:
      when:
        multinode: false
      value: private
    runtime:
      when:
        multinode: false
      value: private
    temp:
      when:
        multinode: false
      value: private
  cluster:gb200-nv:
    runtime: private  # Without it, enroot falls back to /run/enroot in CI (PR 2498).
  cluster:h200-dgxc:
    cache: ${HOME}/.cache/enroot  # The runners cannot write enroot's own cache on the nodes (PR 778).

# A cluster that is not here is a Docker host. A bare time limit is in minutes.
slurm:
  cluster:b200-cw:
    partition: b200
    gres: gpu:b200
    time-limit: 180
  cluster:b200-dgxc:
    partition:
      value: gpu-2  # gpu-1 had drained nodes (PR 1393).
      override: SLURM_PARTITION
    account:
      value: benchmark
      override: SLURM_ACCOUNT
    time-limit:
      - when:
          multinode: true
          not:
            framework: tilert
        value: "4:00:00"
      - value: 480  # It came with the agentic benchmarks. No reason is recorded (PR 1970).
        override: SALLOC_TIME_LIMIT
    exclusive: true
    memory: 0  # To Slurm, 0 is all of the node's memory.
  cluster:b200-nb:
    partition: main
    exclusive: true
  cluster:b200-nscale:
    partition: batch_1
    account: benchmark
    time-limit: "4:00:00"
  cluster:b300-nv:
    partition: batch_1
    account: benchmark
    time-limit:
      - when:
          multinode: true
        value: "4:00:00"
      - value: 480  # It came with the agentic benchmarks. No reason is recorded (PR 1970).
        override: SALLOC_TIME_LIMIT
    exclude:
      when:
        multinode: true
        model-prefix: minimaxm3
      value: b300-018  # UCX and NIXL transfers kept timing out on it (PR 1863).
      override: MINIMAX_M3_SLURM_EXCLUDED_NODELIST
      override-may-be-empty: true
    exclusive: true
    memory: 0
  cluster:gb200-nv:
    partition: batch
    account: benchmark
    time-limit:
      - when:
          framework: llmd-vllm
        value: "8:00:00"  # The default of llm-d's script. A recipe of llm-d may set another.
        override: TIME_LIMIT
      - value: "6:00:00"  # No reason is recorded (PR 510).
    arch: aarch64
    programs:
      - findmnt
      - rsync
  cluster:gb300-nv:
    partition:
      value: batch_1
      override: SLURM_PARTITION
    account: benchmark
    time-limit:
      - when:
          agentic: true
          model-prefix: dsv4
          framework: dynamo-trt
        value: "8:00:00"  # No reason is recorded (PR 2690).
      - value: "4:00:00"
    arch: aarch64
  cluster:h100-cw:
    partition: h100
    gres: gpu:h100
    time-limit: 180
  cluster:h100-dgxc:
    partition: hpc-gpu-1
    account: customer
    time-limit:
      - when:
          multinode: true
        value: "6:00:00"  # Raised from four hours with the MTP configs. No reason is recorded (PR 644).
      - value: 180
    exclusive: true
  cluster:h200-cw:
    partition: h200
    gres: gpu:h200
    time-limit: 180
  cluster:h200-dgxc:
    partition: main
    account: sa-shared
    time-limit:
      - when:
          multinode: true
        value: "4:00:00"
      - value: 180
    exclusive: true
  cluster:h200-nb:
    partition: main
    exclusive: true
  cluster:mi300x-amds:
    partition: compute
    time-limit: 180
    exclude: chi-mi300x-049,chi-mi300x-121  # 049 has a full /nvme_home (PR 1746); 121 lacks /raid (PR 1970).
    cpus-per-task: 256  # No reason is recorded.
    programs:
      - sbcast
  cluster:mi325x-amds:
    partition: compute
    time-limit: 480  # No reason is recorded.
    cpus-per-task: 256  # No reason is recorded.
  cluster:mi355x-amds:
    partition: compute
    account:
      when:
        multinode: true
      value: ${USER}
    time-limit:  # The other multi-node scripts set their own.
      - when:
          multinode: false
        value: 500  # No reason is recorded (PR 2146).
      - when:
          agentic: true
        value: "8:00:00"  # The default of the agentic scripts.
        override: TIME_LIMIT
    exclusive: true
    # No reason is recorded.
    cpus-per-task: 128
    programs:
      - sudo

environment:
  cluster:b200-dgxc:
    UCX_NET_DEVICES:  # The eight RoCE adapters that these nodes have (PR 2533).
      when:
        framework: tilert
      value: mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1,mlx5_4:1,mlx5_5:1,mlx5_6:1,mlx5_7:1
      override: UCX_NET_DEVICES
  cluster:b200-nb:
    UCX_NET_DEVICES: eth0  # No reason is recorded (PR 302).
  cluster:gb200-nv:
    CONFIG_DIR:  # From before these jobs ran through srt-slurm. No reason is recorded (PR 335).
      when:
        framework: dynamo-sglang
      value: ${sglang-config-dir}
  cluster:gb300-nv:
    ENROOT_ROOTFS_WRITABLE: 1  # Lets a job write inside its container. No reason is recorded (PR 778).
  cluster:h100-cr:
    TORCH_CUDA_ARCH_LIST: "9.0"  # Kernels are compiled for the H100 alone.
  cluster:mi355x-amds:
    IBDEVICES:  # The nodes' eight RDMA adapters (PR 666).
      when:
        multinode: true
      value: rdma0,rdma1,rdma2,rdma3,rdma4,rdma5,rdma6,rdma7
    MORI_RDMA_TC:
      when:
        multinode: true
      value: 104  # The network's RDMA traffic class. Without it, the scripts work one out (PR 666).
    VLLM_CACHE_ROOT:  # No reason is recorded for sharing this cache (PR 889).
      when:
        multinode: false
      value: ${vllm-cache-dir}
  cluster:rtx6000pro-lat:
    NCCL_IB_DISABLE:  # NCCL 2.28.9 crashes when it probes this host's bnxt_re adapters (PR 2312).
      value: 1
      override: NCCL_IB_DISABLE

recipes:
  directory: benchmarks/multi_node/srt-slurm-recipes
  single-node-directory: benchmarks/single_node/srt-slurm-recipes
  moved:  # The configs name one folder, and the files were committed to another (PR 2249).
    trtllm/kimi-k25-nvfp4/b200-fp4: trtllm/kimi-k2.5/disagg/trtllm_dynamo/b200-fp4

srtslurm:
  default:
    nginx-image: nginx:1.27.4
    mounts:
      /aiperf_mmap_cache:  # Without it, each job tokenizes some 65 GB of traces again (PR 1571).
        when:
          agentic: true
        value: ${aiperf-cache-dir}
      /hf_hub_cache:
        when:
          agentic: true
        value: ${hf-cache-dir}
  cluster:b200-dgxc:
    container-aliases:
      - ${IMAGE}
      - dynamo-trtllm
      - dynamo-sglang
      - dynamo-vllm
      - sglang-v0.5.11-cu130  # Some recipes call their image so, whatever its version (PR 2002).
    use-exclusive-sbatch-directive: true
    eval-recipe: true  # An eval needs a recipe without synthetic acceptance (PR 2475).
  cluster:b200-nscale:
    container-aliases:
      - ${IMAGE}
      - dynamo-sglang
      - dynamo-vllm
    use-exclusive-sbatch-directive: true
    eval-recipe: true
  cluster:b300-nv:
    container-aliases:
      - ${IMAGE}
      - dynamo-trtllm
      - dynamo-sglang
      - dynamo-vllm
    mounts:
      # No reason is recorded for this mount (PR 585).
      /usr/local/ucx: ${ucx-dir}  # Hides the container's own UCX.
    use-exclusive-sbatch-directive: true
  cluster:gb200-nv:
    container-aliases:
      - ${IMAGE}
      - dynamo-trtllm
      - dynamo-sglang
    model-aliases:
      - when:
          framework: dynamo-vllm
          model-prefix: dsv4
        value: deepseek-v4-pro-mxfp4  # The fixed-sequence recipes call the checkpoint so (PR 2139).
    mounts:
      /aiperf_mmap_cache:
        when:
          agentic: true
        value: ${aiperf-cache-dir}
      /hf_hub_cache:
        when:
          agentic: true
        value: ${hf-cache-dir}
      /configs/dynamo-wheels:  # Keeps the builds of Dynamo between jobs, as on GB300 (PR 2620).
        when:
          agentic: true
          model-prefix: glm5.2
        value: ${dynamo-wheels-dir}
    use-segment-sbatch-directive: false  # The partition is one rack, and --segment got jobs cancelled (PR 1970).
  cluster:gb300-nv:
    container-aliases:
      - ${IMAGE}
      - dynamo-trtllm
      - dynamo-sglang
      # Some recipes call their image by these versions, whatever it is (PR 2002, PR 2114).
      - v0.5.11
      - v0.5.13.post1
    mounts:
      /aiperf_mmap_cache: ${aiperf-cache-dir}
      /hf_hub_cache: ${hf-cache-dir}
      /configs/dynamo-wheels: ${dynamo-wheels-dir}  # A job is not root, so it cannot build Dynamo itself (PR 2157).
    use-segment-sbatch-directive: false  # No reason is recorded (PR 618).
    eval-recipe: true
  cluster:h100-dgxc:
    container-aliases:
      - when:
          framework: dynamo-trt
        value: ${PYXIS_IMAGE}
      - when:
          framework: dynamo-sglang
        value: ${IMAGE}
      - dynamo-trtllm
      - dynamo-sglang
      - latest
    use-gpus-per-node-directive: true  # These three suit the site's Slurm; how is not recorded (PR 651).
    use-segment-sbatch-directive: false
    use-exclusive-sbatch-directive: false
  cluster:h200-dgxc:
    container-aliases:
      - when:
          framework: dynamo-trt
        value: ${PYXIS_IMAGE}
      - when:
          framework:
            - dynamo-sglang
            - vllm
        value: ${IMAGE}
      - dynamo-trtllm
      - dynamo-sglang
      - dynamo-vllm
      - latest
    model-aliases:
      - ${MODEL_PREFIX}
    mounts:
      /aiperf_mmap_cache: ${aiperf-cache-dir}
      /hf_hub_cache: ${hf-cache-dir}
    use-gpus-per-node-directive: true  # These three suit the site's Slurm; how is not recorded (PR 778).
    use-segment-sbatch-directive: false
    use-exclusive-sbatch-directive: false

power:
  default:
    # The fork was to serve until srt-slurm itself records power (PR 2456), which it does by v1.0.53.
    producer-url: https://github.com/edwingao28/srt-slurm.git
    producer-commit: e5c837f06a362dc888dfea2ee588e9f19c298270  # It checks vLLM's ports and layout (PR 2688).
    producer-schema: 1
    # No reason is recorded for this version (PR 2456).
    exporter-image: nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless
    exporter-port: 9401  # No reason is recorded for leaving the exporter's own 9400 (PR 2456).
  cluster:b200-dgxc:
    lanes:
      - when:
          agentic: false
          model-prefix: dsv4
          precision: fp4
          framework: dynamo-vllm
        enrol: true
  cluster:b200-nscale:
    lanes:
      - when:
          agentic: false
          model-prefix: dsv4
          precision: fp4
          framework:
            - dynamo-sglang
            - dynamo-vllm
        enrol: true
      - when:
          agentic: false
          model-prefix: kimik2.6
          precision: fp4
          framework: dynamo-vllm
        enrol: true
  cluster:b300-nv:
    exporter-port: 19401  # No reason is recorded (PR 2688).
    lanes:
      - when:
          agentic: false
          model-prefix: dsv4
          precision: fp4
          framework:
            - dynamo-sglang
            - dynamo-vllm
        enrol: true
  cluster:gb200-nv:
    producer-commit: 6fc1bed01a0b82dae0088a105c03ce0cfb353443  # The first lanes were proved on it (PR 2456).
    lanes:
      - when:
          agentic: false
          model-prefix:
            - dsv4
            - qwen3.5
          framework: dynamo-sglang  # The other frameworks run on branches that the producer is not from (PR 2507).
  cluster:gb300-nv:
    producer-commit: 6fc1bed01a0b82dae0088a105c03ce0cfb353443  # The first lanes were proved on it (PR 2456).
    exporter-port: 19401  # A system exporter holds 9401 (PR 2456).
    lanes:
      - when:
          agentic: false
          model-prefix:
            - dsv4
            - qwen3.5
          framework: dynamo-sglang
  cluster:h200-dgxc:
    lanes:
      - when:
          agentic: true
          model-prefix: glm5.2
          precision: fp8
          framework: dynamo-sglang

# The flags by which `audit` compares a recipe with its row.
engines:
  sglang:
    context: context-length
    expert-parallel:
      - expert-parallel-size
      - ep-size
      - ep
      - moe-a2a-backend  # It spreads the experts over the whole worker.
    dp-attention: enable-dp-attention
    speculation:
      - speculative-algorithm
      - speculative-algo
    repository: https://github.com/sgl-project/sglang
    package: python/sglang
    parser: srt/server_args.py
    known-flags:
      - model-path
      - tp-size
      - mem-fraction-static
      - attention-backend
      - disaggregation-mode
      - speculative-algorithm
    variable-prefix: SGLANG_
    images:
      - lmsysorg/sglang:v{version}(-(cu\d+|rocm\d+|mi\d+x|amd64|arm64|runtime))*
      - lmsysorg/sglang:nightly-.*-{commit}
    near-images:
      - lmsysorg/sglang(-rocm)?:v{version}-.*  # One with a date is a build of that day's main.
      - rocm/sgl-dev:(sglang-|v){version}-.*
    programs:
      - command: sglang.launch_server
        frontend: sglang*
      - command: sglang serve
        ignored-flags: model-type
      - command: dynamo.sglang
        frontend: dynamo
        repository: https://github.com/ai-dynamo/dynamo
        package: components/src/dynamo
        parser: sglang/args.py
        known-flags: dyn-tool-call-parser
  trtllm:
    context: max_seq_len
    expert-parallel: moe_expert_parallel_size
    dp-attention: enable_attention_dp
    speculation: speculative_config
  vllm:
    context: max-model-len
    expert-parallel: enable-expert-parallel
    dp-attention: data-parallel-size
    speculation: speculative-config
    repository: https://github.com/vllm-project/vllm
    package: vllm
    parser:
      - engine/arg_utils.py
      - utils/argparse_utils.py
    known-flags:
      - tensor-parallel-size
      - max-model-len
      - gpu-memory-utilization
      - max-num-seqs
      - kv-transfer-config
    loose-spelling: true
    variable-prefix: VLLM_
    images:
      - vllm/vllm-openai(-rocm)?:v{version}(-(cu\d+|ubuntu\d+|x86_64|aarch64))*
      - vllm/vllm-openai(-rocm)?:.*-{commit}
    near-images:
      - vllm/vllm-openai(-rocm)?:(v|.*-)(?=[01]\.){version}-.*
      - rocm/vllm-dev:vllm-{version}-.*
    programs:
      - command: vllm serve
        frontend: vllm*
        parser: entrypoints/cli/serve.py
        known-flags:
          - port
          - tool-call-parser
        ignored-flags: connector  # srtctl keeps it for itself.
      - command: dynamo.vllm
        frontend: dynamo
        repository: https://github.com/ai-dynamo/dynamo
        package: components/src/dynamo
        parser: vllm/args.py
        known-flags: dyn-tool-call-parser
        ignored-flags: connector

# The habits of InferenceX, and the facts about engines, to which `audit` holds scripts and recipes.
conventions:
  mtp-chat-template:
    when:
      spec-decoding: mtp
      agentic: false
      multinode: false
    severity: error
    why: Without the chat template, MTP is measured on raw random tokens.
    script-has:
      - --use-chat-template
      - --dsv4  # benchmark_lib.sh turns the template on for it.
  agentic-eval-branch:
    when:
      agentic: true
      multinode: false
    severity: error
    why: Without a branch for it, an eval job runs the replay and leaves no score.
    script-has:
      - $EVAL_ONLY
      - ${EVAL_ONLY
  # --ask-engines can only warn of these where the source of the job's own Dynamo cannot be had.
  serve-flag-on-dynamo:
    severity: error
    why: This is a flag of `vllm serve`, which a Dynamo worker refuses.
    frontend: dynamo
    engine: vllm
    recipe-lacks:
      - roles.*.args.tool-call-parser
      - roles.*.args.enable-auto-tool-choice
      - roles.*.args.enable-prompt-tokens-details
      - roles.*.args.default-chat-template-kwargs
      - roles.*.args.disable-uvicorn-access-log

# These clusters have no `cluster:` label on GitHub, so their runners' names declare them.
runner-prefixes:
  cluster:b200-cw:
    - b200-cw
  cluster:b200-nb:
    - b200-nb
  cluster:h100-cr:
    - h100-cr
  cluster:mi325x-tw:
    - mi325x-tw

hardware:
  cluster:h100-dgxc:
    available-cpu-dram-mib: 2_063_837
    gpus-per-node: 8
  cluster:h100-cw:
    available-cpu-dram-mib: 1_998_848
    gpus-per-node: 8
  cluster:h200-dgxc:
    available-cpu-dram-mib: 1_471_356
    gpus-per-node: 8
  cluster:h200-cw:
    available-cpu-dram-mib: 1_998_848
    gpus-per-node: 8
  cluster:h200-nb:
    available-cpu-dram-mib: 1_472_512
    gpus-per-node: 8
  cluster:b200-dgxc:
    available-cpu-dram-mib: 3_095_781
    gpus-per-node: 8
  b200-nscale:  # The same as the next entry, under the label without `cluster:`.
    available-cpu-dram-mib: 2_063_920
    gpus-per-node: 8
  cluster:b200-nscale:
    available-cpu-dram-mib: 2_063_920
    gpus-per-node: 8
  cluster:b300-nv:
    available-cpu-dram-mib: 2_964_436
    gpus-per-node: 8
  cluster:gb200-nv:
    available-cpu-dram-mib: 860_160
    gpus-per-node: 4
  cluster:gb300-nv:
    available-cpu-dram-mib: 860_160
    gpus-per-node: 4
  cluster:rtx6000pro-lat:
    available-cpu-dram-mib: 1_500_000
    gpus-per-node: 8
  cluster:mi300x-amds:
    available-cpu-dram-mib: 2_321_924
    gpus-per-node: 8
  cluster:mi300x-tw:
    available-cpu-dram-mib: 2_322_328
    gpus-per-node: 8
  cluster:mi325x-amds:
    available-cpu-dram-mib: 3_091_589
    gpus-per-node: 8
  cluster:mi355x-amds:
    available-cpu-dram-mib: 3_095_781
    gpus-per-node: 8

# The labels as GitHub has them. `audit` reports their gaps.
labels:
  h100:
    - h100-cw_00
    - h100-cw_01
    - h100-dgxc-slurm_00
    - h100-dgxc-slurm_01
    - h100-dgxc-slurm_02
    - h100-dgxc-slurm_03
    - h100-dgxc-slurm_04
    - h100-dgxc-slurm_05
    - h100-dgxc-slurm_06
    - h100-dgxc-slurm_07
    - h100-dgxc-slurm_08
    - h100-dgxc-slurm_09
    - h100-dgxc-slurm_10
    - h100-dgxc-slurm_11
    - h100-dgxc-slurm_12
    - h100-dgxc-slurm_13
    - h100-dgxc-slurm_14
    - h100-dgxc-slurm_15
    - h100-dgxc-slurm_16
    - h100-dgxc-slurm_17
    - h100-dgxc-slurm_18
    - h100-dgxc-slurm_19
  h100-multinode:
    - h100-dgxc-slurm_16
    - h100-dgxc-slurm_17
    - h100-dgxc-slurm_18
    - h100-dgxc-slurm_19
  h200:
    - h200-cw_00
    - h200-cw_01
    - h200-nb_0
    - h200-nb_1
    - h200-dgxc-slurm_0
    - h200-dgxc-slurm_1
    - h200-dgxc-slurm_2
    - h200-dgxc-slurm_3
    - h200-dgxc-slurm_4
    - h200-dgxc-slurm_5
    - h200-dgxc-slurm_6
    - h200-dgxc-slurm_7
    - h200-dgxc-slurm_8
    - h200-dgxc-slurm_9
    - h200-dgxc-slurm_10
    - h200-dgxc-slurm_11
    - h200-dgxc-slurm_12
    - h200-dgxc-slurm_13
  h200-multinode:
    - h200-dgxc-slurm_11
    - h200-dgxc-slurm_12
    - h200-dgxc-slurm_13
  b200:
    - b200-cw_00
    - b200-cw_01
    - b200-nb_0
    - b200-nb_1
    - b200-dgxc_00
    - b200-dgxc_01
    - b200-dgxc_02
    - b200-dgxc_03
    - b200-dgxc_04
    - b200-dgxc_05
    - b200-dgxc_06
    - b200-dgxc_07
    - b200-dgxc_08
    - b200-dgxc_09
  b200-dsv4:
    - b200-dgxc_00
    - b200-dgxc_01
    - b200-dgxc_02
    - b200-dgxc_03
    - b200-dgxc_04
    - b200-dgxc_05
    - b200-dgxc_06
    - b200-dgxc_07
    - b200-dgxc_08
    - b200-dgxc_09
  b200-multinode:
    - b200-dgxc-slurm_7
    - b200-dgxc-slurm_8
    - b200-dgxc-slurm_9
  b200-new:
    - b200-nscale-slurm_0
    - b200-nscale-slurm_1
    - b200-nscale-slurm_2
    - b200-nscale-slurm_3
    - b200-nscale-slurm_4
    - b200-nscale-slurm_5
    - b200-nscale-slurm_6
    - b200-nscale-slurm_7
    - b200-nscale-slurm_8
  b200-nscale:
    - b200-nscale-slurm_0
    - b200-nscale-slurm_1
    - b200-nscale-slurm_2
    - b200-nscale-slurm_3
    - b200-nscale-slurm_4
    - b200-nscale-slurm_5
    - b200-nscale-slurm_6
    - b200-nscale-slurm_7
    - b200-nscale-slurm_8
  mi300x:
    - mi300x-amds_00
    - mi300x-amds_01
    - mi300x-amds_02
    - mi300x-amds_03
    - mi300x-amds_04
    - mi300x-amds_05
    - mi300x-amds_06
    - mi300x-amds_07
    - mi300x-amds_08
  mi300x-disagg:
    - mi300x-amds_06
    - mi300x-amds_07
    - mi300x-amds_08
  mi325x:
    - mi325x-amds_00
    - mi325x-amds_01
    - mi325x-amds_02
    - mi325x-amds_03
    - mi325x-amds_04
    - mi325x-amds_05
    - mi325x-amds_06
    - mi325x-amds_07
    - mi325x-amds_08
  mi325x-disagg:
    - mi325x-amds_00
    - mi325x-amds_01
    - mi325x-amds_02
    - mi325x-amds_03
    - mi325x-amds_06
    - mi325x-amds_07
    - mi325x-amds_08
  mi355x:
    - mi355x-amds_00
    - mi355x-amds_01
    - mi355x-amds_02
    - mi355x-amds_03
    - mi355x-amds_04
    - mi355x-amds_05
    - mi355x-amds_06
    - mi355x-amds_07
    - mi355x-amds_08
  mi355x-disagg:
    - mi355x-amds_06
    - mi355x-amds_07
    - mi355x-amds_08
    - mi355x-amds_12
    - mi355x-amds_14
    - mi355x-amds_16
    - mi355x-amds_17
    - mi355x-amds_18
    - mi355x-amds_19
  gb200:
    - gb200-nv_0
    - gb200-nv_1
    - gb200-nv_2
  b300:
    - b300-nv_01
    - b300-nv_02
    - b300-nv_03
    - b300-nv_04
    - b300-nv_05
    - b300-nv_06
    - b300-nv_07
    - b300-nv_08
    - b300-nv_09
    - b300-nv_10
    - b300-nv_11
    - b300-nv_12
    - b300-nv_13
    - b300-nv_14
    - b300-nv_15
    - b300-nv_16
    - b300-nv_17
  b300-p1:
    - b300-nv_13
    - b300-nv_14
    - b300-nv_15
    - b300-nv_16
    - b300-nv_17
  gb300:
    - gb300-nv_0
    - gb300-nv_1
    - gb300-nv_2
  rtx6000pro:
    - rtx6000pro-lat_00
  rtx6000pro-lat:
    - rtx6000pro-lat_00
  cluster:h100-cw:
    - h100-cw_00
    - h100-cw_01
  cluster:h100-dgxc:
    - h100-dgxc-slurm_00
    - h100-dgxc-slurm_01
    - h100-dgxc-slurm_02
    - h100-dgxc-slurm_03
    - h100-dgxc-slurm_04
    - h100-dgxc-slurm_05
    - h100-dgxc-slurm_06
    - h100-dgxc-slurm_07
    - h100-dgxc-slurm_08
    - h100-dgxc-slurm_09
    - h100-dgxc-slurm_10
    - h100-dgxc-slurm_11
    - h100-dgxc-slurm_12
    - h100-dgxc-slurm_13
    - h100-dgxc-slurm_14
    - h100-dgxc-slurm_15
    - h100-dgxc-slurm_16
    - h100-dgxc-slurm_17
    - h100-dgxc-slurm_18
    - h100-dgxc-slurm_19
  cluster:h200-cw:
    - h200-cw_00
    - h200-cw_01
  cluster:h200-dgxc:
    - h200-dgxc-slurm_0
    - h200-dgxc-slurm_1
    - h200-dgxc-slurm_2
    - h200-dgxc-slurm_3
    - h200-dgxc-slurm_4
    - h200-dgxc-slurm_5
    - h200-dgxc-slurm_6
    - h200-dgxc-slurm_7
    - h200-dgxc-slurm_8
    - h200-dgxc-slurm_9
    - h200-dgxc-slurm_10
    - h200-dgxc-slurm_11
    - h200-dgxc-slurm_12
    - h200-dgxc-slurm_13
  cluster:h200-nb:
    - h200-nb_0
  cluster:b200-nscale:
    - b200-nscale-slurm_0
    - b200-nscale-slurm_1
    - b200-nscale-slurm_2
    - b200-nscale-slurm_3
    - b200-nscale-slurm_4
    - b200-nscale-slurm_5
    - b200-nscale-slurm_6
    - b200-nscale-slurm_7
    - b200-nscale-slurm_8
  cluster:b200-dgxc:
    - b200-dgxc_00
    - b200-dgxc_01
    - b200-dgxc_02
    - b200-dgxc_03
    - b200-dgxc_04
    - b200-dgxc_05
    - b200-dgxc_06
    - b200-dgxc_07
    - b200-dgxc_08
    - b200-dgxc_09
  cluster:b300-cw:
    - b300-cw_0
    - b300-cw_01
    - b300-cw_02
    - b300-cw_03
    - b300-cw_04
  cluster:b300-nv:
    - b300-nv_01
    - b300-nv_02
    - b300-nv_03
    - b300-nv_04
    - b300-nv_05
    - b300-nv_06
    - b300-nv_07
    - b300-nv_08
    - b300-nv_09
    - b300-nv_10
    - b300-nv_11
    - b300-nv_12
    - b300-nv_13
    - b300-nv_14
    - b300-nv_15
    - b300-nv_16
    - b300-nv_17
  cluster:gb200-nv:
    - gb200-nv_0
    - gb200-nv_1
    - gb200-nv_2
    - gb200-nv_3
  cluster:gb300-nv:
    - gb300-nv_0
    - gb300-nv_1
    - gb300-nv_2
  cluster:rtx6000pro-lat:
    - rtx6000pro-lat_00
  cluster:mi300x-amds:
    - mi300x-amds_00
    - mi300x-amds_01
    - mi300x-amds_02
    - mi300x-amds_03
    - mi300x-amds_04
    - mi300x-amds_05
    - mi300x-amds_06
    - mi300x-amds_07
    - mi300x-amds_08
  cluster:mi300x-tw:
    - mi300x-tw_00
    - mi300x-tw_01
  cluster:mi325x-amds:
    - mi325x-amds_00
    - mi325x-amds_01
    - mi325x-amds_02
    - mi325x-amds_03
    - mi325x-amds_04
    - mi325x-amds_05
    - mi325x-amds_06
    - mi325x-amds_07
    - mi325x-amds_08
    - mi325x-amds_09
  cluster:mi355x-amds:
    - mi355x-amds_00
    - mi355x-amds_01
    - mi355x-amds_02
    - mi355x-amds_03
    - mi355x-amds_04
    - mi355x-amds_05
    - mi355x-amds_06
    - mi355x-amds_07
    - mi355x-amds_08
