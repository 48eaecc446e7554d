# InferenceX's fleet of November 2026, on srt-slurm 2. See ../README.md.

frameworks:
  - sglang
  - sglang-disagg
  - vllm
  - vllm-disagg
  - dynamo-vllm
  - llmd-vllm
  - dynamo-sglang
  - trt
  - dynamo-trt
  - atom
  - atom-disagg
  - tilert
  - tokenspeed

recipes:
  directory: benchmarks/multi_node/srt-slurm-recipes
  single-node-directory: benchmarks/single_node/srt-slurm-recipes

paths:
  cluster:a100-cw:
    hf-cache-dir: /mnt/data/hf-hub-cache
    aiperf-cache-dir: /mnt/data/aiperf-cache
    squash-dir: /mnt/data/squash
  cluster:h100-cw:
    hf-cache-dir: /mnt/vast/gharunner/hf-hub-cache
    squash-dir: /mnt/vast/gharunner/squash
  cluster:h100-dsxe:
    hf-cache-dir: /data/home/sa-gha-runner/gharunners/hf-hub-cache
    aiperf-cache-dir: /data/home/sa-gha-runner/gharunners/ai-perf-cache
    data-models-root: /data/models
    scratch-root:
      path: /scratch/models
      node-local: true
    squash-dir: /data/home/sa-gha-runner/gharunners/squash
  cluster:h200-dgxc:
    hf-cache-dir: /models/gharunners/hf-hub-cache
    aiperf-cache-dir: /home/sa-shared/gharunners/ai-perf-cache
    models-root: /models
    squash-dir: /data/containers
  cluster:b200-nscale:
    hf-home-root: ${HOME}/.cache/huggingface
    hf-cache-dir: /data/home/sa-shared/gharunners/hf-hub-cache
    aiperf-cache-dir: /data/home/sa-shared/gharunners/aiperf-cache
    scratch-root:
      path: /scratch/models
      node-local: true
    data-models-root: /data/models
    model-staging-dir: /data/home/sa-shared/gharunners/models
    squash-dir: /data/home/sa-shared/containers
  cluster:b300-dsxe:
    hf-home-root: ${HOME}/.cache/huggingface
    hf-cache-dir: ${HOME}/.cache/huggingface/hub
    scratch-root:
      path: /scratch/models
      node-local: true
    data-models-root: /data/models
    model-staging-dir: /data/home/sa-gha-runner/models
    squash-dir: /data/home/sa-gha-runner/squash
  cluster:gb200-nv:
    hf-cache-dir: /mnt/lustre01/users-public/sa-shared/hf-hub-cache
    aiperf-cache-dir: /mnt/lustre01/users-public/sa-shared/ai-perf-cache
    dynamo-wheels-root: /mnt/lustre01/users-public/sa-shared/gha-runs/dynamo-wheels
    lustre-models-root: /mnt/lustre01/models
    sa-shared-models-root: /mnt/lustre01/users-public/sa-shared/models
    numa1-root:
      path: /mnt/numa1/models
      node-local: true
    squash-dir: /mnt/lustre01/users-public/sa-shared
    run-dir: /mnt/lustre01/users-public/sa-shared/gha-runs
  cluster:gb300-nv:
    hf-cache-dir: /data/home/sa-shared/gharunners/hf-hub-cache
    aiperf-cache-dir: /data/home/sa-shared/gharunners/ai-perf-cache
    dynamo-wheels-root: /data/home/sa-shared/gharunners/dynamo-wheels
    scratch-root:
      path: /scratch/models
      node-local: true
    data-models-root: /data/models
    squash-dir: /data/home/sa-shared/gharunners/squash
  cluster:mi300x-amd:
    hf-cache-dir:
      path: /raid/inferencex/models/hub
      node-local: true
    aiperf-cache-dir:
      path: /raid/inferencex/aiperf-mmap-cache
      node-local: true
    squash-dir:
      path: /raid/inferencex/squash
      node-local: true
  cluster:mi325x-amd:
    hf-cache-dir: /home/ext-cjquilici/inferencex-mi325x-amd/hf-hub-cache
    aiperf-cache-dir: /home/ext-cjquilici/inferencex-mi325x-amd/aiperf-cache
    squash-dir: /home/ext-cjquilici/inferencex-mi325x-amd/squash
  cluster:mi355x-amds:
    hf-cache-dir:
      path: /var/lib/hf-hub-cache
      node-local: true
    shared-hf-hub-cache-root: /it-share/hf-hub-cache
    aiperf-cache-dir: /it-share/aiperf-cache
    it-share-data-root: /it-share/data
    squash-dir: /it-share/gharunners2/srt-slurm/containers

values:
  cluster:h200-dgxc:
    socket-ifname: eth0
  cluster:b200-nscale:
    rdma-devices: mlx5_0,mlx5_1,mlx5_2,mlx5_3,mlx5_4,mlx5_5,mlx5_10,mlx5_11
    rdma-device-ports: mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1,mlx5_4:1,mlx5_5:1,mlx5_10:1,mlx5_11:1
    rdma-gid-index: 3
  cluster:b300-dsxe:
    rdma-devices: rdmap86s0,rdmap87s0,rdmap101s0,rdmap102s0,rdmap116s0,rdmap117s0,rdmap131s0,rdmap132s0,rdmap146s0,rdmap147s0,rdmap161s0,rdmap162s0,rdmap176s0,rdmap177s0,rdmap191s0,rdmap192s0
    rdma-device-ports: mlx5_0:1,mlx5_1:1,mlx5_10:1,mlx5_11:1,mlx5_16:1,mlx5_17:1,mlx5_20:1,mlx5_21:1,mlx5_22:1,mlx5_23:1,mlx5_4:1,mlx5_5:1,mlx5_8:1,mlx5_9:1,mlx5_2:1,mlx5_3:1
  cluster:gb200-nv:
    rdma-devices: mlx5_0,mlx5_1,mlx5_2,mlx5_3
    rdma-device-ports: mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1
    rdma-gid-index: 3
    cpu-power-source: acpi
  cluster:gb300-nv:
    rdma-devices: mlx5_0,mlx5_1,mlx5_2,mlx5_3
    rdma-device-ports: mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1
    cpu-power-source: acpi
  cluster:mi300x-amd:
    cpu-power-source: rapl
  cluster:mi325x-amd:
    cpu-power-source: rapl
  cluster:mi355x-amds:
    rdma-devices: rdma0,rdma1,rdma2,rdma3,rdma4,rdma5,rdma6,rdma7
    socket-ifname: eno0
    rdma-gid-index: 1
    rdma-tc: 104
    cpu-power-source: rapl

# A job's own MODEL_PATH counts only if its row of the master file set it.
models:
  cluster:a100-cw:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
          - fallback: hf:${MODEL}
  cluster:h100-cw:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
          - fallback: hf:${MODEL}
  cluster:h100-dsxe:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
  cluster:h200-dgxc:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
          - when:
              multinode: false
            fallback: hf:${MODEL}
  cluster:b200-nscale:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
  cluster:b300-dsxe:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
  cluster:gb200-nv:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
    dynamo-sglang:
      dsr1:
        fp8:
          model-paths:
            - ${lustre-models-root}/deepseek-r1-0528
        fp4:
          model-paths:
            - ${lustre-models-root}/deepseek-r1-0528-fp4-v2
  cluster:gb300-nv:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
  cluster:mi300x-amd:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
          - fallback: hf:${MODEL}
  cluster:mi325x-amd:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
          - fallback: hf:${MODEL}
  cluster:mi355x-amds:
    default:
      default:
        default:
          - when:
              - variables:
                  PREFILL_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
              - variables:
                  DECODE_ADDITIONAL_SETTINGS: '*"MODEL_PATH=*'
            override: MODEL_PATH
          - when:
              multinode: false
            fallback: hf:${MODEL}

checkpoints:
  cluster:h100-dsxe:
    DeepSeek-V4.1-Flash: ${data-models-root}/DeepSeek-V4.1-Flash
    Kimi-K3.1-Pro: ${scratch-root}/Kimi-K3.1-Pro
    Muse-Spark-Open-816B-A42B-NVFP4: ${data-models-root}/Muse-Spark-Open-816B-A42B-NVFP4
    Qwen3.5-397B-A17B-FP8: ${data-models-root}/Qwen3.5-397B-A17B-FP8
    default:
      when:
        multinode: false
      fallback: hf:${MODEL}
  cluster:h200-dgxc:
    DeepSeek-R1-0528:
      - when:
          model-prefix: dsr1
          precision: fp8
          framework: dynamo-trt
        model-paths:
          - ${models-root}/DeepSeek-R1-0528
        served-model-name: DeepSeek-R1-0528
      - model-paths:
          - ${models-root}/DeepSeek-R1-0528
    GLM-5.2-FP8: ${models-root}/GLM-5.2-FP8
    GLM-5.3-Flash: ${hf-cache-dir}/GLM-5.3-Flash
    Kimi-K3.1-Pro: ${hf-cache-dir}/Kimi-K3.1-Pro
    Muse-Spark-Open-816B-A42B-NVFP4: ${hf-cache-dir}/Muse-Spark-Open-816B-A42B-NVFP4
    Qwen3.5-397B-A17B-FP8: ${hf-cache-dir}/Qwen3.5-397B-A17B-FP8
  cluster:b200-nscale:
    DeepSeek-R1-0528: ${scratch-root}/DeepSeek-R1-0528
    DeepSeek-R1-0528-FP4-V2: ${scratch-root}/DeepSeek-R1-0528-NVFP4-v2
    DeepSeek-R1-0528-NVFP4-v2: ${scratch-root}/DeepSeek-R1-0528-NVFP4-v2
    GLM-5.2-FP8: ${scratch-root}/GLM-5.2-FP8
    GLM-5.2-NVFP4: ${scratch-root}/GLM-5.2-NVFP4
    GLM-5.3-Flash: ${data-models-root}/GLM-5.3-Flash
    GLM-5.3-Flash-NVFP4: ${data-models-root}/GLM-5.3-Flash-NVFP4
    Kimi-K3.1-Pro: ${scratch-root}/Kimi-K3.1-Pro
    MiniMax-M3.1-Flash: ${data-models-root}/MiniMax-M3.1-Flash
    Muse-Spark-Open-816B-A42B-NVFP4: ${data-models-root}/Muse-Spark-Open-816B-A42B-NVFP4
    Qwen3.5-397B-A17B-FP8: ${scratch-root}/Qwen3.5-397B-A17B-FP8
    Qwen3.5-397B-A17B-NVFP4: ${scratch-root}/Qwen3.5-397B-A17B-NVFP4
    Qwen3.8-Flash-Next-NVFP4: ${scratch-root}/Qwen3.8-Flash-Next-NVFP4
    deepseek-r1-fp4: ${scratch-root}/DeepSeek-R1-0528-NVFP4-v2
    default:
      when:
        multinode: false
      fallback: hf:${MODEL}
  cluster:b300-dsxe:
    DeepSeek-R1-0528: ${scratch-root}/DeepSeek-R1-0528
    DeepSeek-R1-0528-FP4-V2: ${scratch-root}/DeepSeek-R1-0528-NVFP4-v2
    DeepSeek-R1-0528-NVFP4-v2: ${scratch-root}/DeepSeek-R1-0528-NVFP4-v2
    DeepSeek-V4-Pro: ${scratch-root}/DeepSeek-V4-Pro
    DeepSeek-V4-Pro-0813:
      - when:
          framework: vllm
          model: '*/DeepSeek-V4-Pro-0813'
        model-paths:
          - ${scratch-root}/DeepSeek-V4-Pro-0813
      - when:
          model: '*/DeepSeek-V4-Pro-0813'
        model-paths:
          - ${data-models-root}/DeepSeek-V4-Pro-0813
      - model-paths:
          - ${scratch-root}/DeepSeek-V4-Pro-0813
    DeepSeek-V4-Pro-NVFP4: ${scratch-root}/DeepSeek-V4-Pro-NVFP4
    DeepSeek-V4.1-Flash: ${data-models-root}/DeepSeek-V4.1-Flash
    GLM-5.2-FP8: ${scratch-root}/GLM-5.2-FP8
    GLM-5.2-NVFP4: ${scratch-root}/GLM-5.2-NVFP4
    GLM-5.3-Flash: ${data-models-root}/GLM-5.3-Flash
    GLM-5.3-Flash-NVFP4: ${data-models-root}/GLM-5.3-Flash-NVFP4
    GLM-5.3-NVFP4: ${scratch-root}/GLM-5.3-NVFP4
    Kimi-K3: ${scratch-root}/Kimi-K3
    Kimi-K3.1-Pro: ${scratch-root}/Kimi-K3.1-Pro
    MiniMax-M3: ${scratch-root}/MiniMax-M3
    MiniMax-M3-MXFP8: ${scratch-root}/MiniMax-M3-MXFP8
    MiniMax-M3-NVFP4: ${scratch-root}/MiniMax-M3-NVFP4
    MiniMax-M3.1-Flash: ${data-models-root}/MiniMax-M3.1-Flash
    Muse-Spark-Open-816B-A42B-NVFP4: ${data-models-root}/Muse-Spark-Open-816B-A42B-NVFP4
    Qwen3.5-397B-A17B-FP8: ${scratch-root}/Qwen3.5-397B-A17B-FP8
    Qwen3.5-397B-A17B-NVFP4: ${scratch-root}/Qwen3.5-397B-A17B-NVFP4
    Qwen3.5-397B-A17B-NVFP4-V2: ${scratch-root}/Qwen3.5-397B-A17B-NVFP4-V2
    Qwen3.8-2.4T-A95B-FP8: ${scratch-root}/Qwen3.8-2.4T-A95B-FP8
    deepseek-r1-fp4: ${scratch-root}/DeepSeek-R1-0528-NVFP4-v2
    default:
      when:
        multinode: false
      fallback: hf:${MODEL}
  cluster:gb200-nv:
    DeepSeek-R1-0528:
      - when:
          model-prefix: dsr1
          precision: fp8
          framework: dynamo-trt
        model-paths:
          - ${numa1-root}/DeepSeek-R1-0528
        served-model-name: deepseek-r1-fp8
      - model-paths:
          - ${numa1-root}/DeepSeek-R1-0528
    DeepSeek-R1-0528-NVFP4-v2:
      - when:
          model-prefix: dsr1
          precision: fp4
          framework: dynamo-trt
        model-paths:
          - ${numa1-root}/DeepSeek-R1-0528-NVFP4-v2
        served-model-name: deepseek-r1-fp4
      - model-paths:
          - ${numa1-root}/DeepSeek-R1-0528-NVFP4-v2
    GLM-5.2-NVFP4: ${sa-shared-models-root}/GLM-5.2-NVFP4
    GLM-5.3-Flash: ${lustre-models-root}/GLM-5.3-Flash
    GLM-5.3-Flash-NVFP4: ${lustre-models-root}/GLM-5.3-Flash-NVFP4
    Kimi-K3.1-Pro: ${numa1-root}/Kimi-K3.1-Pro
    MiniMax-M3.1-Flash: ${lustre-models-root}/MiniMax-M3.1-Flash
    Muse-Spark-Open-816B-A42B-NVFP4: ${lustre-models-root}/Muse-Spark-Open-816B-A42B-NVFP4
    Qwen3.5-397B-A17B-NVFP4-V2: ${lustre-models-root}/Qwen3.5-397B-A17B-NVFP4-V2
    deepseek-r1-0528: ${lustre-models-root}/deepseek-r1-0528
    deepseek-r1-0528-fp4-v2: ${lustre-models-root}/deepseek-r1-0528-fp4-v2
    default:
      when:
        multinode: false
      fallback: hf:${MODEL}
  cluster:gb300-nv:
    DeepSeek-R1-0528:
      - when:
          model-prefix: dsr1
          precision: fp8
        model-paths:
          - ${scratch-root}/DeepSeek-R1-0528
        served-model-name: deepseek-r1-fp8
      - model-paths:
          - ${scratch-root}/DeepSeek-R1-0528
    DeepSeek-R1-0528-NVFP4-v2:
      - when:
          model-prefix: dsr1
          precision: fp4
        model-paths:
          - ${scratch-root}/DeepSeek-R1-0528-NVFP4-v2
        served-model-name: deepseek-r1-fp4
      - model-paths:
          - ${scratch-root}/DeepSeek-R1-0528-NVFP4-v2
    GLM-5.2-NVFP4:
      - when:
          model-prefix: glm5.2
          precision: fp4
          framework: dynamo-trt
        model-paths:
          - ${scratch-root}/GLM-5.2-NVFP4
        served-model-name: GLM-5.2-NVFP4
      - model-paths:
          - ${scratch-root}/GLM-5.2-NVFP4
    GLM-5.3-Flash: ${data-models-root}/GLM-5.3-Flash
    GLM-5.3-Flash-NVFP4: ${data-models-root}/GLM-5.3-Flash-NVFP4
    Kimi-K3.1-Pro: ${scratch-root}/Kimi-K3.1-Pro
    MiniMax-M3.1-Flash: ${data-models-root}/MiniMax-M3.1-Flash
    Muse-Spark-Open-816B-A42B-NVFP4: ${data-models-root}/Muse-Spark-Open-816B-A42B-NVFP4
    Qwen3.5-397B-A17B-FP8: ${scratch-root}/Qwen3.5-397B-A17B-FP8
    Qwen3.5-397B-A17B-NVFP4: ${scratch-root}/Qwen3.5-397B-A17B-NVFP4-V2
    Qwen3.5-397B-A17B-NVFP4-V2: ${scratch-root}/Qwen3.5-397B-A17B-NVFP4-V2
    default:
      when:
        multinode: false
      fallback: hf:${MODEL}
  cluster:mi355x-amds:
    DeepSeek-R1-0528-MXFP4-v2: ${it-share-data-root}/DeepSeek-R1-0528-MXFP4-v2
    GLM-5.3: ${it-share-data-root}/GLM-5.3
    Kimi-K3.1-Pro: ${hf-cache-dir}/models--moonshotai--Kimi-K3.1-Pro/snapshots/d9e99b0792a5e93b78ea9bea62a68167e36ddd9e
    Qwen3.5-397B-A17B-FP8: ${it-share-data-root}/Qwen3.5-397B-A17B-FP8

# mi300x-amd's squash directory is on each node, and a launch imports on one at most, so pyxis pulls there.
images:
  cluster:a100-cw:
    import: compute
    lock-timeout: 1800
  cluster:h100-cw:
    - when:
        multinode: false
      import: if-present
    - import: compute
  cluster:h100-dsxe:
    - when:
        multinode: false
      import: if-present
    - import: compute
  cluster:h200-dgxc:
    - when:
        image: nginx:*
      import: pre-staged
      separator: +
    - when:
        image: '*dcgm-exporter*'
      import: compute
      directory: /data/gharunners/containers
      lock-timeout: 1800
    - when:
        model-prefix: dsv4
        framework: dynamo-sglang
        multinode: true
      import: compute
      separator: +
      lock-timeout: 1800
    - when:
        model-prefix: glm5.2
        framework: dynamo-sglang
        multinode: true
      import: compute
      directory: /data/gharunners/containers
      lock-timeout: 1800
    - when:
        framework: dynamo-sglang
        multinode: true
      import: pre-staged
      separator: +
    - when:
        framework: dynamo-trt
        multinode: true
        image: nvcr.io/*
      import: pre-staged
      separator: +
      drop-registry: true
    - when:
        framework: dynamo-trt
        multinode: true
      import: pre-staged
      separator: +
    - when:
        framework: vllm
        multinode: true
      import: pre-staged
      directory: /data/gharunners/containers
    - when:
        multinode: false
      import: if-present
    - import: compute
      lock-timeout: 1800
  cluster:b200-nscale:
    - when:
        multinode: false
      import: if-present
    - import: login
      lock-timeout: 3600
  cluster:b300-dsxe:
    import: compute
    lock-timeout: 3600
  cluster:gb200-nv:
    import: login
    lock-timeout: 1800
  cluster:gb300-nv:
    import: compute
  cluster:mi300x-amd:
    import: direct
  cluster:mi325x-amd:
    - when:
        multinode: false
      import: if-present
    - import: compute
  cluster:mi355x-amds:
    import: if-present

slurm:
  cluster:a100-cw:
    partition: a100
    account: cw-sup
    gres: gpu:a100
    time-limit:
      value: 480
      override: SALLOC_TIME_LIMIT
    exclusive: true
    salloc-options:
      - --cpus-per-gpu=16
    import-options:
      - --exclusive
      - --mem=0
  cluster:h100-cw:
    partition: h100
    account:
      override: SLURM_ACCOUNT
    gres: gpu:h100
    time-limit:
      value: 480
      override: SALLOC_TIME_LIMIT
  cluster:h100-dsxe:
    partition: batch_1
    account: benchmark
    time-limit:
      value: 480
      override: SALLOC_TIME_LIMIT
    exclusive: true
  cluster:h200-dgxc:
    partition: main
    account: sa-shared
    time-limit:
      - when:
          multinode: true
          model-prefix: dsv4
          framework: dynamo-sglang
          agentic: true
        value: '8:00:00'
      - when:
          multinode: true
        value: '4:00:00'
      - when:
          multinode: false
          model-prefix: dsv41flash
          framework: sglang
          agentic: true
          eval-only: false
          at-least:
            CONC: 64
        value: '1440'
      - value: 480
        override: SALLOC_TIME_LIMIT
    exclusive: true
  cluster:b200-nscale:
    partition: batch_1
    account: benchmark
    time-limit: '4:00:00'
    exclusive: true
  cluster:b300-dsxe:
    partition: batch_1
    account: benchmark
    time-limit:
      value: 480
      override: SALLOC_TIME_LIMIT
    exclusive: true
    salloc-options:
      - --mem=0
      - --cpus-per-gpu=24
  cluster:gb200-nv:
    partition: batch
    account: benchmark
    time-limit: '6:00:00'
    exclusive: true
    arch: aarch64
  cluster:gb300-nv:
    partition:
      - when:
          label: partition:batch_3
        value: batch_3
      - value: batch_1
    account: benchmark
    time-limit:
      - when:
          multinode: true
          model-prefix: dsv4
          framework:
            - dynamo-sglang
            - dynamo-trt
          agentic: true
        value: '8:00:00'
      - when:
          multinode: true
        value: '4:00:00'
      - value: 480
        override: SALLOC_TIME_LIMIT
    exclusive: true
    exclude: im-gb300-r01-c003,im-gb300-r01-c008
    arch: aarch64
    import-options:
      - --exclusive
  cluster:mi300x-amd:
    partition: MI300X-UBUNTU
    account:
      override: SLURM_ACCOUNT
    time-limit:
      - when:
          multinode: false
        value: 180
      - value: 480
        override: SALLOC_TIME_LIMIT
    exclusive: true
    cpus-per-task: 128
    srun-options:
      - --container-remap-root
      - --container-writable
  cluster:mi325x-amd:
    partition: MI325X-UBUNTU
    account:
      override: SLURM_ACCOUNT
    time-limit:
      - when:
          multinode: false
        value: 480
      - value: 480
        override: SALLOC_TIME_LIMIT
    exclusive: true
    cpus-per-task: 384
    srun-options:
      - --container-remap-root
      - --container-writable
  cluster:mi355x-amds:
    partition: compute
    account:
      override: SLURM_ACCOUNT
    time-limit:
      - when:
          multinode: true
        value: 01:00:00
      - when:
          multinode: false
        value: 500
    exclusive: true
    cpus-per-task: 128
    exclude: mia1-p01-g09,mia1-p01-g11
    srun-options:
      - --container-remap-root
      - --container-writable

environment:
  cluster:gb300-nv:
    ENROOT_ROOTFS_WRITABLE: 1
  cluster:mi355x-amds:
    MORI_RDMA_TC: ${rdma-tc}

# srtctl keys its mounts by their source. A trailing slash lets it mount one directory twice.
srtslurm:
  default:
    model-aliases:
      - hf:${MODEL}
    exporter-aliases:
      - nvcr.io#nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless
      - when:
          multinode: true
        value: dcgm-exporter
    use-segment-sbatch-directive:
      when:
        multinode: false
      value: false
    settings:
      cluster: ${CLUSTER}
      default_health_check:
        max_attempts: 720
        interval_seconds: 10
      default_gpu_exporter:
        container_image: nvcr.io#nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless
        port: 9401
        command: dcgm-exporter --collect-interval=1000 --address :{port} -f /configs/dcgm-counters-noprof.csv
  cluster:a100-cw:
    container-aliases:
      - ${IMAGE}
    mounts:
      /aiperf_mmap_cache:
        when:
          multinode: true
          agentic: true
        value: ${aiperf-cache-dir}
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}
    use-gpus-per-node-directive: false
    use-exclusive-sbatch-directive: true
    settings:
      default_sbatch_directives:
        cpus-per-gpu: '16'
        mem:
          when:
            multinode: false
          value: '0'
        gres: gpu:a100:8
  cluster:h100-cw:
    container-aliases:
      - ${IMAGE}
    mounts:
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}
    use-gpus-per-node-directive: false
    use-exclusive-sbatch-directive: false
    settings:
      default_sbatch_directives:
        gres:
          when:
            multinode: true
          value: gpu:h100:8
  cluster:h100-dsxe:
    container-aliases:
      - ${IMAGE}
    mounts:
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}
    use-exclusive-sbatch-directive:
      - when:
          multinode: true
        value: false
      - when:
          multinode: false
        value: true
    settings:
      default_sbatch_directives:
        mem:
          when:
            multinode: false
          value: '0'
  cluster:h200-dgxc:
    nginx-image:
      when:
        multinode: true
      value: nginx:1.27.4
    container-aliases:
      - dynamo-trtllm
      - dynamo-sglang
      - dynamo-vllm
      - latest
      - ${IMAGE}
    mounts:
      /aiperf_mmap_cache: ${aiperf-cache-dir}
      /hf_hub_cache: ${hf-cache-dir}
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}/
    use-gpus-per-node-directive: true
    use-segment-sbatch-directive: false
    use-exclusive-sbatch-directive:
      - when:
          multinode: true
        value: false
      - when:
          multinode: false
        value: true
    settings:
      default_sbatch_directives:
        mem:
          when:
            multinode: false
          value: '0'
  cluster:b200-nscale:
    nginx-image:
      when:
        multinode: true
      value: nginx:1.27.4
    container-aliases:
      - dynamo-vllm
      - dynamo-sglang
      - dynamo-trtllm
      - sglang-v0.5.11-cu130
      - ${IMAGE}
    mounts:
      /aiperf_mmap_cache:
        when:
          multinode: true
          agentic: true
        value: ${aiperf-cache-dir}
      /hf_hub_cache:
        when:
          multinode: true
          agentic: true
        value: ${hf-cache-dir}
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}
    use-exclusive-sbatch-directive: true
    settings:
      default_sbatch_directives:
        mem:
          when:
            multinode: false
          value: '0'
  cluster:b300-dsxe:
    nginx-image:
      when:
        multinode: true
      value: nginx:1.27.4
    container-aliases:
      - dynamo-trtllm
      - dynamo-sglang
      - dynamo-vllm
      - ${IMAGE}
    mounts:
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}
    use-exclusive-sbatch-directive: true
    settings:
      default_sbatch_directives:
        cpus-per-gpu: '24'
        mem:
          when:
            multinode: false
          value: '0'
  cluster:gb200-nv:
    nginx-image:
      when:
        multinode: true
      value: nginx:1.27.4
    container-aliases:
      - dynamo-trtllm
      - dynamo-sglang
      - ${IMAGE}
    mounts:
      /aiperf_mmap_cache:
        when:
          multinode: true
          agentic: true
        value: ${aiperf-cache-dir}
      /hf_hub_cache:
        when:
          multinode: true
          agentic: true
        value: ${hf-cache-dir}
      /configs/dynamo-wheels:
        when:
          multinode: true
          model-prefix: glm5.2
          precision: fp4
          framework: dynamo-sglang
          agentic: true
        value: ${dynamo-wheels-root}
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}
    use-segment-sbatch-directive: false
    use-exclusive-sbatch-directive:
      - when:
          multinode: true
        value: false
      - when:
          multinode: false
        value: true
    settings:
      default_sbatch_directives:
        mem:
          when:
            multinode: false
          value: '0'
  cluster:gb300-nv:
    nginx-image:
      when:
        multinode: true
      value: nginx:1.27.4
    container-aliases:
      - dynamo-trtllm
      - dynamo-sglang
      - v0.5.11
      - v0.5.13.post1
      - ${IMAGE}
    mounts:
      /aiperf_mmap_cache: ${aiperf-cache-dir}
      /hf_hub_cache: ${hf-cache-dir}
      /configs/dynamo-wheels: ${dynamo-wheels-root}
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}/
    use-segment-sbatch-directive: false
    use-exclusive-sbatch-directive:
      - when:
          multinode: true
        value: false
      - when:
          multinode: false
        value: true
    settings:
      default_sbatch_directives:
        exclude: im-gb300-r01-c003,im-gb300-r01-c008
        mem:
          when:
            multinode: false
          value: '0'
      default_gpu_exporter:
        container_image: nvcr.io#nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless
        port: 9402
        command: dcgm-exporter --collect-interval=1000 --address :{port} -f /configs/dcgm-counters-noprof.csv
  cluster:mi300x-amd:
    container-aliases:
      - ${IMAGE}
    exporter-aliases:
      - registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9
      - when:
          multinode: true
        value: dcgm-exporter
    mounts:
      /dev/kfd: /dev/kfd
      /dev/dri: /dev/dri
      /etc/metrics/config.json: ${GITHUB_WORKSPACE}/runners/srt-slurm/exporters/amd-power.json
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}
    use-gpus-per-node-directive: true
    use-segment-sbatch-directive: false
    use-exclusive-sbatch-directive: true
    settings:
      default_sbatch_directives:
        cpus-per-task: '128'
        mem:
          when:
            multinode: false
          value: '0'
      default_gpu_exporter:
        container_image: registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9
        port: 19500
        command: /home/amd/tools/entrypoint.sh
        kind: custom
        gpu_labels:
          index: gpu_id
          identity: serial_number
        gpu_metrics:
          power:
            metric: gpu_power_usage
            scope: gpu_device_power_as_reported_by_amd_device_metrics_exporter
          gpu_util:
            metric: gpu_gfx_activity
          temperature:
            metric: gpu_junction_temperature
      default_host_setup:
        commands:
          - bash ${GITHUB_WORKSPACE}/runners/srt-slurm/hooks/mi300x-amd/setup.sh
      visible_devices_env: ROCR_VISIBLE_DEVICES
  cluster:mi325x-amd:
    container-aliases:
      - ${IMAGE}
    exporter-aliases:
      - registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9
      - when:
          multinode: true
        value: dcgm-exporter
    mounts:
      /dev/kfd: /dev/kfd
      /dev/dri: /dev/dri
      /etc/metrics/config.json: ${GITHUB_WORKSPACE}/runners/srt-slurm/exporters/amd-power.json
      /mnt/hf_hub_cache:
        when:
          multinode: false
        value: ${hf-cache-dir}
    use-gpus-per-node-directive: true
    use-segment-sbatch-directive: false
    use-exclusive-sbatch-directive: true
    settings:
      default_sbatch_directives:
        cpus-per-task: '384'
        mem:
          when:
            multinode: false
          value: '0'
      default_gpu_exporter:
        container_image: registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9
        port: 19500
        command: /home/amd/tools/entrypoint.sh
        kind: custom
        gpu_labels:
          index: gpu_id
          identity: serial_number
        gpu_metrics:
          power:
            metric: gpu_power_usage
            scope: gpu_device_power_as_reported_by_amd_device_metrics_exporter
          gpu_util:
            metric: gpu_gfx_activity
          temperature:
            metric: gpu_junction_temperature
      default_bash_preamble: export XDG_CACHE_HOME="/tmp/xdg-cache-$SLURM_JOB_ID" TRITON_CACHE_DIR="/tmp/triton-cache-$SLURM_JOB_ID"
      visible_devices_env: ROCR_VISIBLE_DEVICES
  cluster:mi355x-amds:
    container-aliases:
      - ${IMAGE}
    exporter-aliases:
      - registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9
      - when:
          multinode: true
        value: dcgm-exporter
    mounts:
      /hf_hub_cache/hub: ${shared-hf-hub-cache-root}
      /dev/kfd: /dev/kfd
      /dev/dri: /dev/dri
      /it-share/hf_home: /it-share/hf_home
      /etc/metrics/config.json: ${GITHUB_WORKSPACE}/runners/srt-slurm/exporters/amd-power.json
      /aiperf_mmap_cache:
        when:
          multinode: true
        value: ${aiperf-cache-dir}
      /models:
        when:
          multinode: true
          framework: tilert
        value: ${it-share-data-root}
      /mnt/hf_hub_cache:
        - when:
            - multinode: false
              agentic: true
              model: MiniMaxAI/MiniMax-M3*
            - multinode: false
              agentic: true
              model: amd/MiniMax-M3*
            - multinode: false
              agentic: true
              model: zai-org/GLM-5.2-FP8
            - multinode: false
              agentic: true
              model: deepseek-ai/DeepSeek-V4.1-Flash
            - multinode: false
              framework:
                - vllm
                - atom
              agentic: true
              model: deepseek-ai/DeepSeek-V4-Pro
            - multinode: false
              framework:
                - vllm
                - atom
              agentic: true
              model: deepseek-ai/DeepSeek-V4-Pro-0813
          value: ${shared-hf-hub-cache-root}/
        - when:
            multinode: false
          value: ${hf-cache-dir}
    network-interface: eno0
    use-gpus-per-node-directive: true
    use-segment-sbatch-directive: false
    use-exclusive-sbatch-directive: true
    settings:
      default_sbatch_directives:
        exclude: mia1-p01-g09,mia1-p01-g11
        cpus-per-task: '128'
        mem:
          when:
            multinode: false
          value: '0'
      default_gpu_exporter:
        container_image: registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9
        port: 19500
        command: /home/amd/tools/entrypoint.sh
        kind: custom
        gpu_labels:
          index: gpu_id
          identity: serial_number
        gpu_metrics:
          power:
            metric: gpu_power_usage
            scope: gpu_device_power_as_reported_by_amd_device_metrics_exporter
          gpu_util:
            metric: gpu_gfx_activity
          temperature:
            metric: gpu_junction_temperature
      default_host_setup:
        commands:
          - IBDEVICES=${rdma-devices} bash ${GITHUB_WORKSPACE}/runners/srt-slurm/hooks/mi355x-amds/setup.sh
        timeout_seconds: 4200
        nodes: all
      output_dir: /it-share/gharunners2/srt-slurm/outputs
      visible_devices_env: ROCR_VISIBLE_DEVICES
      nginx_raise_ulimit: false

power:
  default:
    producer-url: https://github.com/NVIDIA/srt-slurm.git
    producer-commit: 545233a0d36e7d21cf74bb01a4365475c9214003
    producer-schema: 2
    exporter-image: nvcr.io#nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless
    exporter-port: 9401
    lanes:
      - when:
          framework: '*'
  cluster:a100-cw:
    exporter-port: 9401
  cluster:h100-cw:
    exporter-port: 9401
  cluster:h100-dsxe:
    exporter-port: 9401
  cluster:h200-dgxc:
    exporter-port: 9401
  cluster:b200-nscale:
    exporter-port: 9401
  cluster:b300-dsxe:
    exporter-port: 9401
  cluster:gb200-nv:
    exporter-port: 9401
  cluster:gb300-nv:
    exporter-port: 19401
  cluster:mi300x-amd:
    exporter-port: 19500
    exporter-image: registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9
  cluster:mi325x-amd:
    exporter-port: 19500
    exporter-image: registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9
  cluster:mi355x-amds:
    exporter-port: 19500
    exporter-image: registry-1.docker.io#rocm/device-metrics-exporter@sha256:3f891560bd17c51ff2b1010299c7e6160c532d11d094c1115f599ab5fe8bebb9

hardware:
  cluster:a100-cw:
    gpus-per-node: 8
    available-cpu-dram-mib: 2027520
  cluster:h100-cw:
    gpus-per-node: 8
    available-cpu-dram-mib: 1998848
  cluster:h100-dsxe:
    gpus-per-node: 8
    available-cpu-dram-mib: 1915904
  cluster:h200-dgxc:
    gpus-per-node: 8
    available-cpu-dram-mib: 1471356
  cluster:b200-nscale:
    gpus-per-node: 8
    available-cpu-dram-mib: 2047536
  cluster:b300-dsxe:
    gpus-per-node: 8
    available-cpu-dram-mib: 3976192
  cluster:gb200-nv:
    gpus-per-node: 4
    available-cpu-dram-mib: 860160
  cluster:gb300-nv:
    gpus-per-node: 4
    available-cpu-dram-mib: 920000
  cluster:mi300x-amd:
    gpus-per-node: 8
    available-cpu-dram-mib: 1531436
  cluster:mi325x-amd:
    gpus-per-node: 8
    available-cpu-dram-mib: 2305165
  cluster:mi355x-amds:
    gpus-per-node: 8
    available-cpu-dram-mib: 3079397

labels:
  cluster:a100-cw:
    - a100-cw_00
    - a100-cw_01
  cluster:h100-cw:
    - h100-cw_00
    - h100-cw_01
  cluster:h100-dsxe:
    - h100-dgxc-new_00
    - h100-dgxc-new_01
    - h100-dgxc-new_02
  cluster:h200-dgxc:
    - h200-dgxc-slurm_00
    - h200-dgxc-slurm_01
    - h200-dgxc-slurm_02
    - h200-dgxc-slurm_03
    - h200-dgxc-slurm_04
    - h200-dgxc-slurm_05
    - h200-dgxc-slurm_06
    - h200-dgxc-slurm_07
    - h200-dgxc-slurm_08
    - h200-dgxc-slurm_09
    - h200-dgxc-slurm_10
    - h200-dgxc-slurm_11
    - h200-dgxc-slurm_12
    - h200-dgxc-slurm_13
  cluster:b200-nscale:
    - b200-nscale-slurm_00
    - b200-nscale-slurm_01
    - b200-nscale-slurm_02
    - b200-nscale-slurm_03
    - b200-nscale-slurm_04
    - b200-nscale-slurm_05
    - b200-nscale-slurm_06
    - b200-nscale-slurm_07
    - b200-nscale-slurm_08
    - b200-nscale-slurm_09
    - b200-nscale-slurm_10
  cluster:b300-dsxe:
    - b300-dsxe_00
    - b300-dsxe_01
    - b300-dsxe_02
    - b300-dsxe_03
    - b300-dsxe_04
    - b300-dsxe_05
    - b300-dsxe_06
    - b300-dsxe_07
    - b300-dsxe_08
    - b300-dsxe_09
    - b300-dsxe_10
    - b300-dsxe_11
    - b300-dsxe_12
    - b300-dsxe_13
    - b300-dsxe_14
    - b300-dsxe_15
    - b300-dsxe_16
    - b300-dsxe_17
  cluster:gb200-nv:
    - gb200-nv_00
    - gb200-nv_01
    - gb200-nv_02
    - gb200-nv_03
    - gb200-nv_04
    - gb200-nv_05
    - gb200-nv_06
    - gb200-nv_07
    - gb200-nv_09
    - gb200-nv_10
    - gb200-nv_11
    - gb200-nv_12
    - gb200-nv_13
    - gb200-nv_14
    - gb200-nv_15
    - gb200-nv_16
    - gb200-nv_17
  cluster:gb300-nv:
    - gb300-nv_00
    - gb300-nv_01
    - gb300-nv_02
    - gb300-nv_03
    - gb300-nv_04
    - gb300-nv_05
    - gb300-nv_06
    - gb300-nv_07
    - gb300-nv_08
    - gb300-nv_09
    - gb300-nv_10
    - gb300-nv_11
    - gb300-nv_12
    - gb300-nv_13
    - gb300-nv_14
    - gb300-nv_15
    - gb300-nv_16
    - gb300-nv_17
    - gb300-nv_18
    - gb300-nv_19
    - gb300-nv_20
    - gb300-nv_21
    - gb300-nv_22
    - gb300-nv_23
    - gb300-nv_24
    - gb300-nv_25
    - gb300-nv_26
    - gb300-nv_27
    - gb300-nv_28
    - gb300-nv_29
    - gb300-nv_30
    - gb300-nv_31
    - gb300-nv_32
    - gb300-nv_33
    - gb300-nv_34
    - gb300-nv_35
  cluster:mi300x-amd:
    - mi300x-amd_00
    - mi300x-amd_01
    - mi300x-amd_02
    - mi300x-amd_03
    - mi300x-amd_04
    - mi300x-amd_05
    - mi300x-amd_06
    - mi300x-amd_07
  cluster:mi325x-amd:
    - mi325x-amd_00
    - mi325x-amd_01
    - mi325x-amd_02
    - mi325x-amd_03
    - mi325x-amd_04
    - mi325x-amd_05
    - mi325x-amd_06
    - mi325x-amd_07
    - mi325x-amd_08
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
    - mi355x-amds_09
  a100:
    - a100-cw_00
    - a100-cw_01
  h100:
    - h100-cw_00
    - h100-cw_01
  h200:
    - h200-dgxc-slurm_00
    - h200-dgxc-slurm_01
    - h200-dgxc-slurm_02
    - h200-dgxc-slurm_03
    - h200-dgxc-slurm_04
    - h200-dgxc-slurm_05
    - h200-dgxc-slurm_06
    - h200-dgxc-slurm_07
    - h200-dgxc-slurm_08
    - h200-dgxc-slurm_09
    - h200-dgxc-slurm_10
    - h200-dgxc-slurm_11
    - h200-dgxc-slurm_12
    - h200-dgxc-slurm_13
  b200-nscale:
    - b200-nscale-slurm_00
    - b200-nscale-slurm_01
    - b200-nscale-slurm_02
    - b200-nscale-slurm_03
    - b200-nscale-slurm_04
    - b200-nscale-slurm_05
    - b200-nscale-slurm_06
    - b200-nscale-slurm_07
    - b200-nscale-slurm_08
    - b200-nscale-slurm_09
    - b200-nscale-slurm_10
  mi300x:
    - mi300x-amd_00
    - mi300x-amd_01
    - mi300x-amd_02
    - mi300x-amd_03
    - mi300x-amd_04
    - mi300x-amd_05
    - mi300x-amd_06
    - mi300x-amd_07
  mi325x:
    - mi325x-amd_00
    - mi325x-amd_01
    - mi325x-amd_02
    - mi325x-amd_03
    - mi325x-amd_04
    - mi325x-amd_05
    - mi325x-amd_06
    - mi325x-amd_07
    - mi325x-amd_08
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
    - mi355x-amds_09
  gb200:
    - gb200-nv_00
    - gb200-nv_01
    - gb200-nv_02
    - gb200-nv_03
    - gb200-nv_04
    - gb200-nv_05
    - gb200-nv_06
    - gb200-nv_07
    - gb200-nv_09
    - gb200-nv_10
    - gb200-nv_11
    - gb200-nv_12
    - gb200-nv_13
    - gb200-nv_14
    - gb200-nv_15
    - gb200-nv_16
    - gb200-nv_17
  b300:
    - b300-dsxe_00
    - b300-dsxe_01
    - b300-dsxe_02
    - b300-dsxe_03
    - b300-dsxe_04
    - b300-dsxe_05
    - b300-dsxe_06
    - b300-dsxe_07
    - b300-dsxe_08
    - b300-dsxe_09
    - b300-dsxe_10
    - b300-dsxe_11
    - b300-dsxe_12
    - b300-dsxe_13
    - b300-dsxe_14
    - b300-dsxe_15
    - b300-dsxe_16
    - b300-dsxe_17
  gb300:
    - gb300-nv_00
    - gb300-nv_01
    - gb300-nv_02
    - gb300-nv_03
    - gb300-nv_04
    - gb300-nv_05
    - gb300-nv_06
    - gb300-nv_07
    - gb300-nv_08
    - gb300-nv_09
    - gb300-nv_10
    - gb300-nv_11
    - gb300-nv_12
    - gb300-nv_13
    - gb300-nv_14
    - gb300-nv_15
    - gb300-nv_16
    - gb300-nv_17
    - gb300-nv_18
    - gb300-nv_19
    - gb300-nv_20
    - gb300-nv_21
    - gb300-nv_22
    - gb300-nv_23
    - gb300-nv_24
    - gb300-nv_25
    - gb300-nv_26
    - gb300-nv_27
    - gb300-nv_28
    - gb300-nv_29
    - gb300-nv_30
    - gb300-nv_31
    - gb300-nv_32
    - gb300-nv_33
    - gb300-nv_34
    - gb300-nv_35
  gb300-nv:
    - gb300-nv_00
    - gb300-nv_01
    - gb300-nv_02
    - gb300-nv_03
    - gb300-nv_04
    - gb300-nv_05
    - gb300-nv_06
    - gb300-nv_07
    - gb300-nv_08
    - gb300-nv_09
    - gb300-nv_10
    - gb300-nv_11
    - gb300-nv_12
    - gb300-nv_13
    - gb300-nv_14
    - gb300-nv_15
    - gb300-nv_16
    - gb300-nv_17
  partition:batch_1:
    - gb300-nv_00
    - gb300-nv_01
    - gb300-nv_02
    - gb300-nv_03
    - gb300-nv_04
    - gb300-nv_05
    - gb300-nv_06
    - gb300-nv_07
    - gb300-nv_08
    - gb300-nv_09
    - gb300-nv_10
    - gb300-nv_11
    - gb300-nv_12
    - gb300-nv_13
    - gb300-nv_14
    - gb300-nv_15
    - gb300-nv_16
    - gb300-nv_17
  partition:batch_3:
    - gb300-nv_18
    - gb300-nv_19
    - gb300-nv_20
    - gb300-nv_21
    - gb300-nv_22
    - gb300-nv_23
    - gb300-nv_24
    - gb300-nv_25
    - gb300-nv_26
    - gb300-nv_27
    - gb300-nv_28
    - gb300-nv_29
    - gb300-nv_30
    - gb300-nv_31
    - gb300-nv_32
    - gb300-nv_33
    - gb300-nv_34
    - gb300-nv_35
