import gzip

from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.testing import Link

COPY = """
rule all:
    input: expand("copies/{run}.gz", run=reads.runs())
    default_target: True

rule copy:
    input: lambda w: reads.fastqs(w.run)
    output: "copies/{run}.gz"
    shell: "cat {input} > {output}"
"""


def test_rules_get_ncbis_copy_and_a_rerun_does_nothing(project, archive, needs):
    needs("fasterq-dump", "latf-load")
    run = archive.add_run("SRR0000001", size=100_000)
    archive.set_link("ena-files", Link(total_rate=2_000))
    project.pipeline(COPY)

    project.run(accessions=[run.accession], database="any")

    copied = (project.folder / "copies/SRR0000001.gz").read_bytes()
    assert gzip.decompress(copied) == gzip.decompress(b"".join(file.data for file in run.files))
    assert Flag.NCBI_FOR_SPEED in project.log("success.log")[run.accession]
    assert not list(project.path(".cache/parts").iterdir())
    assert project.run().did_nothing and not archive.requests
