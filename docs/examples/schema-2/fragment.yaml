# A recipe of schema 2 that leaves `model` to its launcher, for the manual's examples.
schema: 2
base:
  name: dsv4-b300
  resources:
    gpu_type: b300
    gpus_per_node: 8
  engine: sglang
  roles:
    prefill: {nodes: 1, workers: 1, gpus: 4, args: {tensor-parallel-size: 4}}
    decode: {nodes: colocate, workers: 1, gpus: 4, args: {tensor-parallel-size: 4}}
  benchmark: {type: sa-bench, isl: 8192, osl: 1024, concurrencies: [8]}
override_busy:
  benchmark: {concurrencies: [64]}
override_crowded:
  roles:
    decode: {workers: 2}
