# The two rules take turns at the same files, so their shell text must be the same, and never
# change: Snakemake would run again all that lies below them.
for shape in sorted(deliver.shapes):

    rule:
        name:
            f"deliver_{shape.name}"
        input:
            deliver.input(shape, restoring=False),
        output:
            [plan.path("fastq", f"{{stem}}{ending}") for ending in shape.endings],
        log:
            plan.work("logs", "deliver", "{stem}.log"),
        wildcard_constraints:
            stem=deliver.constraint(shape),
        priority: needs.deliver_priority(plan, shape)
        retries: 0
        localrule: True
        conda:
            lambda wildcards: None
        params:
            command=deliver.command(shape),
        shell:
            "{params.command}"


for shape in sorted(deliver.restored):

    rule:
        name:
            f"restore_{shape.name}"
        input:
            deliver.input(shape, restoring=True),
        output:
            [plan.path("fastq", f"{{stem}}{ending}") for ending in shape.endings],
            # With an output that it has no record of, Snakemake does not hold this rule's code
            # against the links that an earlier release made.
            touch(plan.work("restored", shape.name, "{stem}.done")),
        log:
            plan.work("logs", "deliver", "{stem}.log"),
        wildcard_constraints:
            stem=deliver.constraint(shape),
        priority: needs.deliver_priority(plan, shape)
        retries: needs.retries(plan)
        localrule: settings.download_locally
        conda:
            lambda wildcards, shape=shape: (
                WITH_SRA_TOOLS if deliver.converts(wildcards, shape) else None
            )
        resources:
            **needs.restore(plan, shape) | NETWORK,
        params:
            command=deliver.command(shape),
        shell:
            "{params.command}"


rule unclear_mates:
    output:
        plan.work(UNCLEAR, "{id}"),
    log:
        plan.work("logs", UNCLEAR, "{id}.log"),
    retries: 0
    localrule: True
    conda:
        lambda wildcards: None
    params:
        command=helpers.refuse_mates,
    shell:
        "{params.command}"
