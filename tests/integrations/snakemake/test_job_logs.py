"""What each job says of its work."""


def test_only_the_job_that_converts_a_run_calls_it_delivered(project, archive, needs):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", size=5_000, ena="no-fastq")
    project.run(accessions=["SRR0000001"])
    logs = {
        p.parts[-3]: p.read_text() for p in project.path(".work/attempts").glob("*/*/*/job.log")
    }
    assert "All downloaded: 1 run (1 still to be converted)\n" in logs["download"]
    assert "All delivered: 1 run\n" in logs["convert"]
