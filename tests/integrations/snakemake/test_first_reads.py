"""A pipeline is tried on the first reads of the first runs, and then run on everything."""

import gzip

PIPELINE = """
rule count:
    input: lambda w: reads.fastqs(w.id)
    output: "counted/{id}"
    shell: "gzip -dc {input:q} | wc -l > {output}"

rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counted/{id}", id=reads.experiments())
"""


def test_dropping_the_options_reruns_the_pipeline_on_the_whole_reads(project, archive):
    runs = [
        archive.add_run(f"SRR000000{n}", size=150_000, experiment=f"SRX000000{(n + 1) // 2}")
        for n in (1, 2, 3, 4)
    ]
    project.pipeline(PIPELINE)

    def counts():
        return [int(path.read_text()) // 8 for path in sorted(project.folder.glob("counted/*"))]

    project.run(accessions=["SRP000001"], merge="ex", first_reads=10, first_runs=3)
    assert counts() == [20, 10]
    assert max(archive.sent.values()) < 50_000
    assert all("partial" in line for line in project.log("success.log").values())

    project.run(first_reads=None, first_runs=None)
    assert counts() == [2 * runs[0].spots] * 2
    assert not any("partial" in line for line in project.log("success.log").values())
    held = {path.name: path.read_bytes() for path in project.path(".work/files").iterdir()}
    assert held == project.fastqs
    assert len(held) == 2 * (4 + 2)
    assert all(gzip.decompress(data).count(b"\n") >= 4 * runs[0].spots for data in held.values())
