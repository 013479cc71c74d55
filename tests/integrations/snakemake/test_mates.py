"""A rule gets mates only if they pair up, and neither is empty."""

import gzip

PIPELINE = """
rule count:
    input: unpack(lambda w: reads.mates(w.id))
    output: "counted/{id}"
    shell: "gzip -dc {input.r1:q} {input.r2:q} | wc -l > {output}"

rule all:
    default_target: True
    input: lambda w: expand("counted/{id}", id=reads.runs())
"""


def fastq(run, spots):
    name = run.accession.encode()
    return gzip.compress(b"".join(b"@%b.%d\nACGT\n+\nF:F:\n" % (name, n) for n in spots))


def test_only_sound_mates_reach_a_rule(project, archive):
    sound, shifted = (archive.add_run(f"CRR00000{n}", size=2000) for n in (1, 2))
    for first, file in enumerate(shifted.files):
        file.change(fastq(shifted, range(first, first + 20)))
    late = archive.add_run("SRR000003", "three", 2000)
    for file in late.files:
        file.change(fastq(late, range(1, 21) if file.role == "unpaired" else range(21, 41)))
    project.pipeline(PIPELINE)
    ids = [run.accession for run in (sound, shifted, late)]
    project.run(accessions=ids, first_reads=5, status=1)
    counted = {path.name: int(path.read_text()) for path in project.folder.glob("counted/*")}
    assert counted == {sound.accession: 40, late.accession: 40}
