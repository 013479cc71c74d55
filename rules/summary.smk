rule finished:
    input:
        completion.finished_input,
    output:
        touch(plan.in_attempt("finished")),
    localrule: True


rule summary:
    input:
        completion.summary_input,
    output:
        unlisted=plan.work(UNLISTED),
        success=update(plan.path("success.log")),
        fail=update(plan.path("fail.log")),
        samplesheet=keep_existing(plan.path("samplesheet.csv")),
        page=report(
            keep_existing(plan.path("report.html")),
            caption="../workflow/report/reads.rst",
            category="Reads",
        ),
    log:
        plan.work("logs", "summary.log"),
    # It links whatever is not linked yet, so the jobs that do that for a rule go first.
    priority: -1
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=plan.step("summary"),
    shell:
        "{params.command} --log {log:q}"


rule verdict:
    input:
        completion.verdict_input,
    output:
        touch(plan.work("attempts", "{attempt}", "complete")),
    log:
        plan.work("logs", "verdict-{attempt}.log"),
    wildcard_constraints:
        attempt=r"\d+",
    retries: 0
    localrule: True
    conda:
        lambda wildcards: None
    params:
        command=completion.verdict_command,
    shell:
        "{params.command}"
