"""An upgrade that changes only the release's number."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[3]
RULES = """
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counted/{id}", id=reads.runs())

rule count:
    input: lambda w: reads.fastqs(w.id)
    output: "counted/{id}"
    shell: "echo {wildcards.id} >> trace; cat {input:q} | wc -c > {output}"
"""


def test_a_new_number_reruns_and_fetches_nothing(project, archive, tmp_path, files_of):
    first, added = (archive.add_run(f"SRR000000{n}", size=5_000) for n in (1, 2))
    for folder in ("adaptiseq_wf", "workflow", "rules"):
        shutil.copytree(ROOT / folder, tmp_path / "installed" / folder)
    project.environ["PYTHONPATH"] = str(tmp_path / "installed")
    project.pipeline(RULES)
    project.run(accessions=[first.accession])

    (tmp_path / "installed/adaptiseq_wf/version.py").write_text('VERSION = "100.0.0"\n')

    assert project.run().did_nothing
    assert not archive.requests
    project.run(accessions=[first.accession, added.accession])
    assert (project.fetched, project.trace) == (files_of(added).keys(), [added.accession])
    assert all("/100.0.0" in request.headers["User-Agent"] for request in archive.requests)
