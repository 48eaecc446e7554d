# A small srt-slurm recipe for the manual's examples.
name: dsv4-b300
model:
  path: deepseek-v4-pro
  container: dynamo-sglang
  precision: fp4
resources:
  gpu_type: b300
  gpus_per_node: 8
  prefill_nodes: 1
  prefill_workers: 2
  decode_nodes: 1
  decode_workers: 1
frontend:
  nginx_container: nginx-sqsh
backend:
  type: sglang
  sglang_config:
    prefill:
      tensor-parallel-size: 4
    decode:
      tensor-parallel-size: 8
benchmark:
  type: sa-bench
  isl: 8192
  osl: 1024
  concurrencies: [8, 64]
