# snakemake prepare_market --workflow-profile profiles/slurm
# Add your site's slurm_account and slurm_partition under default-resources if it needs them.
executor: slurm
jobs: 16
latency-wait: 60
default-resources:
  mem_mb: 4000
  runtime: 60 # minutes
set-threads:
  scan: 4
  process: 1
  assemble: 1
  train: 8
  adapt: 8
  ablate: 8
set-resources:
  process:
    gpu: 1 # remove this line on a cluster without GPUs
    mem_mb: 6000
  train: &training
    gpu: 1
    mem_mb: 16000
    runtime: 240
  adapt: *training
  ablate:
    <<: *training
    runtime: 1440
