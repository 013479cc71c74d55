# The wrapper's environment has no sra-tools.
if plan.engine.starts_wrappers and not needs.downloads_with_tools(plan):

    rule download:
        input:
            unpack(plan.job_input("download")),
        output:
            **plan.job_outputs("download"),
        log:
            plan.job_file("download", "job.log"),
        priority: needs.download_priority(plan)
        retries: needs.retries(plan)
        localrule: settings.download_locally
        conda:
            lambda wildcards: ENVIRONMENT
        threads: needs.download_threads(plan)
        resources:
            **needs.download(plan) | NETWORK,
        params:
            workflow=plan.for_wrapper,
        wrapper:
            wrapper_uri("download")

else:

    rule download:
        input:
            unpack(plan.job_input("download")),
        output:
            **plan.job_outputs("download"),
        log:
            plan.job_file("download", "job.log"),
        priority: needs.download_priority(plan)
        retries: needs.retries(plan)
        localrule: settings.download_locally
        conda:
            WITH_SRA_TOOLS if needs.downloads_with_tools(plan) else ENVIRONMENT
        threads: needs.download_threads(plan)
        resources:
            **needs.download(plan) | NETWORK,
        params:
            command=plan.step("download"),
        shell:
            "{params.command} --log {log:q}" + needs.download_options(plan)


if isinstance(plan, ApartPlan):

    # A batch is whole once the copies that it took from NCBI have been converted.
    rule copies:
        input:
            plan.copies_input,
        output:
            touch(plan.job_file("copies", "ended")),
        priority: 2
        localrule: True


if plan.restores_by_jobs:

    checkpoint need_reads:
        input:
            plan.need_input,
        output:
            touch(plan.job_file("need_reads", "ended")),
        priority: 2
        localrule: True


# All that needs a network, for those who do the rest where there is none.
rule download_all:
    input:
        plan.download_all_input,
