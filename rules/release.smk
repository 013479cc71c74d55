# Under release_after these rules take the place of download, convert and merge.
if only_transfers(settings):

    rule transfer:
        input:
            plan.transfer_input,
        output:
            **plan.job_outputs("transfer"),
        log:
            plan.job_file("transfer", "job.log"),
        priority: 2
        retries: needs.retries(plan)
        localrule: settings.download_locally
        conda:
            WITH_SRA_TOOLS if needs.downloads_with_tools(plan) else ENVIRONMENT
        threads: needs.download_threads(plan)
        resources:
            **needs.transfer(plan) | NETWORK,
        params:
            command=plan.batch_command("transfer"),
        shell:
            "{params.command} --log {log:q}"


checkpoint fetch:
    input:
        plan.fetch_input,
    output:
        **plan.job_outputs("fetch"),
    log:
        plan.job_file("fetch", "job.log"),
    priority: 2
    retries: needs.retries(plan)
    conda:
        lambda wildcards: WITH_SRA_TOOLS if needs.converts(plan) else ENVIRONMENT
    threads: needs.fetch_threads(plan)
    resources:
        **needs.fetch(plan),
    params:
        command=plan.batch_command("fetch"),
    shell:
        "{params.command} --threads {threads} --log {log:q}"


rule release:
    input:
        plan.release_input,
    output:
        touch(plan.job_file("release", "ended")),
    log:
        plan.job_file("release", "job.log"),
    # It takes a core, as Snakemake starts no download while the pipeline's jobs have them all.
    priority: 1000
    localrule: True
    conda:
        lambda wildcards: None
    params:
        command=plan.batch_command("release"),
    shell:
        "{params.command} --log {log:q}"
