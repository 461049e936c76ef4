# For `--sdm conda`. The rules run on the Python that runs Snakemake; the only other program they need is tee.
channels: [conda-forge]
dependencies: [coreutils]
