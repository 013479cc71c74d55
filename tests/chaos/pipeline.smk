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
        lambda wildcards: expand("counts/{id}", id=getattr(reads, config["count"])()),


rule count:
    input:
        lambda wildcards: reads.fastqs(wildcards.id),
    output:
        "counts/{id}",
    shell:
        "gzip -cdf {input:q} | awk 'END {{ print NR / 4 }}' > {output:q}"
