from adaptiseq_wf import snakefile


configfile: "config.json"


module reads:
    snakefile:
        snakefile()
    config:
        config["reads"]


use rule * from reads as reads_*


rule all:
    default_target: True
    input:
        reads.complete,
        lambda wildcards: expand("results/{id}", id=getattr(reads, config["per"])()),


rule use:
    input:
        lambda wildcards: reads.fastqs(wildcards.id),
    output:
        "results/{id}",
    params:
        task=config["task"],
    shell:
        "touch {output:q}; CHAOS_RESULT={output:q} bash use.sh {params.task} {wildcards.id} {input:q}"
