"""A cache to results. Runs are never a rule's output, so Snakemake never deletes one; `--resume` skips what is done."""

import sys
from pathlib import Path

REIDTRAIN = [sys.executable, "-m", "reidtrain"]
TRAINING_THREADS = 16
RECIPE = [f"--recipe={settings.recipe}", *(f"--set={change}" for change in settings.set)]


for name in settings.datasets:

    rule:
        name:
            f"train_{name}"
        input:
            lambda wildcards, name=name: settings.pending(name),
        log:
            f"logs/{name}/train.log",
        params:
            reidtrain=REIDTRAIN,
            cache=lambda wildcards, name=name: settings.cache(name),
            run=lambda wildcards, name=name: settings.runs / name,
            options=[*RECIPE, f"--seed={settings.seeds[0]}"],
        threads: TRAINING_THREADS
        conda:
            ENVIRONMENT
        shell:
            "({params.reidtrain:q} fit --cache {params.cache:q} {params.options:q} --out {params.run:q} --resume &&"
            " {params.reidtrain:q} report --cache {params.cache:q} --model {params.run:q}"
            " --out {params.run:q}/report.html) 2> >(tee {log:q} >&2)"

    rule:
        name:
            f"ablate_{name}"
        input:
            lambda wildcards, name=name: settings.pending(name),
        log:
            f"logs/{name}/ablate.log",
        params:
            reidtrain=REIDTRAIN,
            cache=lambda wildcards, name=name: settings.cache(name),
            out=lambda wildcards, name=name: settings.runs / f"{name}_ablation" / Path(settings.recipe).stem,
            options=[*RECIPE, *(f"--seed={seed}" for seed in settings.seeds), *["--control"] * settings.control],
        threads: TRAINING_THREADS
        conda:
            ENVIRONMENT
        shell:
            "{params.reidtrain:q} ablate --cache {params.cache:q} {params.options:q} --out {params.out:q}"
            " 2> >(tee {log:q} >&2)"
