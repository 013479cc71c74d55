rule resolve:
    input:
        lambda wildcards: engine.unless_moved(str(plan.lookups.path)),
    output:
        private=plan.next_manifest,
        # Flagged so that Snakemake does not delete a user's own file of that name.
        manifest=keep_existing(plan.path("manifest.tsv")),
        marker=touch(plan.work("resolved")),
    log:
        plan.work("logs", "resolve.log"),
    localrule: not plan.resolves_in_job
    conda:
        ENVIRONMENT
    resources:
        **needs.resolve(plan) | NETWORK,
    params:
        command=plan.resolve_command,
    shell:
        "{params.command} --log {log:q}"


# A job of its own, so that no download waits for the sample attributes.
rule describe:
    input:
        plan.describe_input,
    output:
        table=update(plan.path("metadata.tsv")),
        marker=touch(plan.work("described")),
    log:
        plan.work("logs", "describe.log"),
    localrule: not settings.resolves_in_job
    conda:
        ENVIRONMENT
    threads: needs.describe_threads(plan)
    resources:
        **needs.resolve(plan) | NETWORK,
    params:
        command=plan.step("describe"),
    shell:
        "{params.command} --log {log:q}"


# Only in the DAG when a helper's answer depends on how jobs turn out.
checkpoint await_outcome:
    input:
        plan.outcome_input,
    output:
        touch(plan.in_attempt("outcomes", "{stage}")),
    localrule: True
