"""Where each kind of job runs, and what it is given. Only `transfer` and `short` have a network."""

import sys
import time
from pathlib import Path

import aligned_run
import pytest

from adaptiseq_wf.testing import Link

NETWORKS = {
    "login-node": {"download_locally": True},
    "partition": {"network_resources": ["slurm_partition=transfer"]},
}
RELEASE = {"max_disk": "50MB", "release_after": "results/counts/{name}.tsv"}
each_network = pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)


@pytest.fixture
def add_run(archive, needs):
    """Its .sra is built at once, which a busy machine might not do within a look-up's time."""

    def add(accession, **more):
        needs("fastq-dump", "latf-load")
        run = archive.add_run(accession, size=5000, **more)
        assert run.sra.data
        return run

    return add


def write_sheet(site, **runs_by_name):
    rows = (f"{name},{run.accession}\n" for name, runs in runs_by_name.items() for run in runs)
    sheet = site.folder.with_name("sheet.csv")
    sheet.write_text("sample,accession\n" + "".join(rows))
    return str(sheet)


def reads_in(*runs):
    return sum(2 * run.spots for run in runs)


@each_network
def test_conversion_and_merging_go_to_the_queue(site, add_run, network):
    runs = [add_run("SRR0000001"), add_run("SRR0000002", ena="no-fastq")]

    site.run(samples=write_sheet(site, liver=runs), merge="name", **network)

    assert site.counts == {"liver": reads_in(*runs)}
    assert {("convert", "compute"), ("merge", "compute")} <= site.partitions
    assert site.converted_in == {"compute"}
    assert [job.cpus for job in site.jobs("convert")] == [8]


@each_network
@pytest.mark.parametrize("config", [{}, RELEASE], ids=["keep", "release"])
def test_conversion_goes_to_the_queue_after_a_switch_to_ncbi(site, add_run, network, config):
    run = add_run("SRR0000001", ena_qualities="Q30")

    site.run(samples=write_sheet(site, liver=[run]), **network, **config)

    assert site.counts == {"liver": reads_in(run)}
    assert site.converted_in == {"compute"}
    assert [job.cpus for job in site.jobs() if job.cpus > 1] == [8]


@each_network
def test_conversion_goes_to_the_queue_under_release_after(site, add_run, network):
    run = add_run("SRR0000001", ena="no-fastq")

    site.run(samples=write_sheet(site, liver=[run]), **RELEASE, **network)

    assert site.counts == {"liver": reads_in(run)}
    assert site.converted_in == {"compute"}
    assert not [path for path in site.folder.rglob("*.fastq.gz") if path.exists()]
    assert {job.cpus for job in site.jobs() if job.partition == "transfer"} <= {1}


@each_network
def test_an_aligned_run_gets_its_references_where_the_network_is(site, archive, aligned, network):
    run = aligned_run.add(archive, "SRR0000001", aligned)
    for name in aligned_run.REFERENCES:
        archive.add_reference(name, (aligned / "refseq" / name).read_bytes())
    aligned_run.write_settings(archive, settings := site.folder.with_name("theirs.mkfg"))
    site.environ["NCBI_SETTINGS"] = str(settings)

    site.run(samples=write_sheet(site, liver=[run]), **network)

    assert site.counts == {"liver": run.spots}
    assert site.converted_in == {"compute"}


def test_under_release_after_only_a_job_that_converts_asks_for_more_cpus(site, add_run):
    liver, lung = add_run("SRR0000001"), add_run("SRR0000002", ena="no-fastq")
    sheet = write_sheet(site, liver=[liver], lung=[lung])

    site.run(samples=sheet, batch_runs=1, partition="transfer", **RELEASE)

    assert site.counts == {"liver": reads_in(liver), "lung": reads_in(lung)}
    assert [job.cpus for job in site.jobs() if job.cpus > 1] == [8]
    assert not [path for path in site.folder.rglob("*.fastq.gz") if path.exists()]


def test_both_archives_at_once(site, add_run):
    run = add_run("SRR0000001")

    site.run(samples=write_sheet(site, liver=[run]), database="any", **NETWORKS["partition"])

    assert site.counts == {"liver": reads_in(run)}
    assert {job.rule: job.cpus for job in site.jobs() if job.cpus > 1} == {"download": 8}


def test_under_conda(site, archive, needs):
    """The environment with sra-tools needs bioconda, so nothing is converted here."""
    needs("conda")
    environments = Path(sys.prefix, "slurm-conda")
    runs = [archive.add_run(f"SRR000000{n}", size=5000) for n in (1, 2)]

    site.run(
        *("--use-conda", "--conda-prefix", environments),
        samples=write_sheet(site, liver=runs),
        merge="name",
        **NETWORKS["partition"],
    )

    assert site.counts == {"liver": reads_in(*runs)}
    assert {("download", "transfer"), ("merge", "compute")} <= site.partitions


@pytest.mark.parametrize(
    ("args", "config"),
    [
        ((), {"max_runtime": 1, "network_resources": ["slurm_partition=short"]}),
        (
            ("--retries", 5, "--set-resources", "reads_download:runtime=1"),
            {"partition": "transfer"},
        ),
    ],
    ids=["max_runtime", "retries"],
)
def test_a_download_that_meets_its_time_limit_goes_on_in_a_further_job(site, archive, args, config):
    run = archive.add_run("SRR0000001", "single", 20_000_000)
    (file,) = run.files
    archive.link = Link(total_rate=150_000)  # too slow for a job of a minute

    site.start(*args, samples=write_sheet(site, liver=[run]), **config)
    while site.is_running and len(site.jobs("download")) < 2:
        time.sleep(1)
    in_first_job = archive.sent[file.name]
    archive.link = Link()
    site.finish()

    assert site.counts == {"liver": run.spots}
    first, *further = site.jobs("download")
    assert further and {job.minutes for job in (first, *further)} == {1}
    assert first.state == "TIMEOUT"
    assert archive.sent[file.name] - file.size < in_first_job / 2
