rule convert:
    input:
        unpack(plan.job_input("convert")),
    output:
        **plan.job_outputs("convert"),
    log:
        plan.job_file("convert", "job.log"),
    conda:
        WITH_SRA_TOOLS
    threads: settings.threads or 8
    resources:
        **needs.convert(plan),
    params:
        command=plan.step("convert"),
    shell:
        "{params.command} --threads {threads} --log {log:q}"


rule merge:
    input:
        unpack(plan.job_input("merge")),
    output:
        **plan.job_outputs("merge"),
    log:
        plan.job_file("merge", "job.log"),
    conda:
        ENVIRONMENT
    resources:
        **needs.merge(plan),
    params:
        command=plan.step("merge"),
    shell:
        "{params.command} --log {log:q}"
