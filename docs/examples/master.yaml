# A master file of one config, for the manual's examples.
dsv4-fp4-b300-dynamo-sglang:
  image: lmsysorg/sglang:v0.5.16-cu130
  model: deepseek-ai/DeepSeek-V4-Pro
  model-prefix: dsv4
  runner: b300
  precision: fp4
  framework: dynamo-sglang
  multinode: true
  disagg: true
  scenarios:
    fixed-seq-len:
      - isl: 8192
        osl: 1024
        search-space:
          - conc-list: [8, 64]
            prefill:
              num-worker: 2
              tp: 4
              ep: 1
              dp-attn: false
              additional-settings:
                - CONFIG_FILE=recipes/dsv4-b300.yaml
            decode:
              num-worker: 1
              tp: 8
              ep: 1
              dp-attn: false
