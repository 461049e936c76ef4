"""A cache to results. A run is never a rule's output, so Snakemake never deletes one; `--resume` skips what is done."""

import sys
from pathlib import Path

REIDTRAIN = [sys.executable, "-m", "reidtrain"]
CHANGES = [f"--set={change}" for change in settings.set]
RECIPE = [f"--recipe={settings.recipe}", *CHANGES]


for name in settings.datasets:
    for step in ("train", "adapt", "ablate"):

        rule:
            name:
                f"{step}_{name}"
            input:
                settings.job_file(name, f"{step}-done"),
            localrule: True


rule train:
    input:
        lambda wildcards: settings.pending(wildcards.name, workflow.resource_settings),
    output:
        temp(touch("logs/{name}/{invocation}/train-done")),
    log:
        "logs/{name}/{invocation}/train.log",
    params:
        reidtrain=REIDTRAIN,
        cache=lambda wildcards: settings.cache(wildcards.name),
        run=lambda wildcards: settings.runs / wildcards.name,
        options=[*RECIPE, f"--seed={settings.seeds[0]}"],
        device=settings.device_options,
    threads: 16
    conda:
        ENVIRONMENT
    shell:
        "({params.reidtrain:q} fit --cache {params.cache:q} {params.options:q} --out {params.run:q} --resume"
        " {params.device:q} &&"
        " {params.reidtrain:q} report --cache {params.cache:q} --model {params.run:q} --out {params.run:q}/report.html"
        " {params.device:q})"
        " 2> >(tee {log:q} >&2)"


rule adapt:
    input:
        lambda wildcards: settings.pending(wildcards.name, workflow.resource_settings),
    output:
        temp(touch("logs/{name}/{invocation}/adapt-done")),
    log:
        "logs/{name}/{invocation}/adapt.log",
    params:
        reidtrain=REIDTRAIN,
        cache=lambda wildcards: settings.cache(wildcards.name),
        run=lambda wildcards: settings.runs / f"{wildcards.name}_adapted",
        options=[f"--model={settings.model}", *CHANGES, f"--seed={settings.seeds[0]}"],
        device=settings.device_options,
    threads: 16
    conda:
        ENVIRONMENT
    shell:
        "{params.reidtrain:q} adapt --cache {params.cache:q} {params.options:q} --out {params.run:q} --resume"
        " {params.device:q} 2> >(tee {log:q} >&2)"


rule ablate:
    input:
        lambda wildcards: settings.pending(wildcards.name, workflow.resource_settings),
    output:
        temp(touch("logs/{name}/{invocation}/ablate-done")),
    log:
        "logs/{name}/{invocation}/ablate.log",
    params:
        reidtrain=REIDTRAIN,
        cache=lambda wildcards: settings.cache(wildcards.name),
        out=lambda wildcards: settings.runs / f"{wildcards.name}_ablation" / Path(settings.recipe).stem,
        options=[*RECIPE, *(f"--seed={seed}" for seed in settings.seeds), *["--control"] * settings.control],
        device=settings.device_options,
    threads: 16
    conda:
        ENVIRONMENT
    shell:
        "{params.reidtrain:q} ablate --cache {params.cache:q} {params.options:q} --out {params.out:q} {params.device:q}"
        " 2> >(tee {log:q} >&2)"
