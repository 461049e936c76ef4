# Snakemake reads this by itself, so no --cores is needed.
cores: all
quiet: [rules, host, progress]
