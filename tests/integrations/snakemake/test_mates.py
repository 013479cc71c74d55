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


TRIMMING = """
rule trim:
    input: lambda w: reads.pair_or_single(w.id)
    output: "taken/{id}"
    params: is_paired=lambda w: reads.is_paired(w.id)
    shell: "echo {params.is_paired} {input} > {output}"

for id in ("SRP000001", "SRP000002"):
    try:
        reads.pair_or_single(id)
    except Exception as error:
        print(error)
"""


def test_a_trimming_rule_gets_the_bulk_of_the_reads_or_a_reason(project, archive):
    ancient = archive.add_run(
        "SRR0000001", "three", 2000, experiment="SRX0000001", study="SRP000001"
    )
    for file in ancient.files:
        file.change(fastq(ancient, range(9, 2000) if file.role == "unpaired" else range(1, 9)))
    for id in ("SRR0000002", "SRR0000003"):
        archive.add_run(id, "three", 2000, experiment="SRX0000002", study="SRP000001")
    for id in ("SRR0000004", "SRR0000005"):
        archive.add_run(id, size=2000, study="SRP000002")
    project.pipeline(TRIMMING)
    project.config["accessions"] = ["SRP000001", "SRP000002", "SRR0000009"]

    targets = (f"taken/{id}" for id in ("SRX0000001", "SRX0000002", "SRR0000009"))
    ran = project.run(*targets, merge="ex", status=1)

    assert "SRP000001 has both paired and single-end runs" in ran.text
    assert "SRP000002 has 2 runs or lanes" in ran.text
    assert "SRR0000009: not found" in ran.text
    taken = {path.name: path.read_text().split() for path in project.folder.glob("taken/*")}
    assert taken == {
        "SRX0000001": ["False", "results/fastq/SRX0000001.fastq.gz"],
        "SRX0000002": ["True", *(f"results/fastq/SRX0000002_{n}.fastq.gz" for n in (1, 2))],
    }
