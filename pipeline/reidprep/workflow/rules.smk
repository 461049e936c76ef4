"""Images to a cache: scan, process the shards in parallel, assemble. Each rule is one reidprep command.

The Snakefile that includes this defines `settings`, a `reidprep.workflow.config.Config`.
"""

import sys

from reidprep.workflow import RULES

REIDPREP = [sys.executable, "-m", "reidprep"]
ENVIRONMENT = str(RULES.with_name("environment.yaml"))


wildcard_constraints:
    name=r"\w+",
    invocation=r"[\w-]+",
    job=r"\d+",
    jobs=r"\d+",


for name in settings.datasets:

    rule:
        name:
            f"prepare_{name}"
        input:
            lambda wildcards, name=name: settings.pending(name, workflow.resource_settings),
        localrule: True


rule scan:
    output:
        temp("logs/{name}/{invocation}/manifest.jsonl"),
    log:
        "logs/{name}/{invocation}/scan.log",
    params:
        reidprep=REIDPREP,
        arguments=lambda wildcards: settings.scan_arguments(wildcards.name),
    threads: 4
    conda:
        ENVIRONMENT
    shell:
        "{params.reidprep:q} scan {params.arguments:q} --manifest {output:q} --threads {threads}"
        " 2>&1 | tee {log:q} >&2"


rule process:
    input:
        rules.scan.output,
    output:
        temp(touch("logs/{name}/{invocation}/processed-{job}-of-{jobs}")),
    log:
        "logs/{name}/{invocation}/process-{job}-of-{jobs}.log",
    params:
        reidprep=REIDPREP,
        options=settings.device_options,
    threads: 1
    conda:
        ENVIRONMENT
    shell:
        "{params.reidprep:q} process {input:q} --job {wildcards.job} --of {wildcards.jobs} {params.options:q}"
        " 2>&1 | tee {log:q} >&2"


rule assemble:
    input:
        manifest=rules.scan.output,
        shards=lambda wildcards: expand(
            rules.process.output, job=range(1, int(wildcards.jobs) + 1), **wildcards
        ),
    output:
        temp(touch("logs/{name}/{invocation}/assembled-from-{jobs}")),
    log:
        "logs/{name}/{invocation}/assemble-from-{jobs}.log",
    params:
        reidprep=REIDPREP,
    threads: 1
    conda:
        ENVIRONMENT
    shell:
        "{params.reidprep:q} assemble {input.manifest:q} 2>&1 | tee {log:q} >&2"
