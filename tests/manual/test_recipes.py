"""Each recipe's commands are read from its page, and run against the stand-in archive."""

import csv
import gzip
import os
import subprocess

import loaded_run
import pytest
from chaos import tenx_bam
from manual.pages import RECIPES, ROOT, Recipe, assert_shown


def _test_name(page):
    return f"test_{page.stem.replace('-', '_')}"


@pytest.fixture
def recipe(request, archive, tmp_path):
    """The page that the test is named after, in an empty folder."""
    (page,) = (page for page in RECIPES.glob("*.md") if _test_name(page) == request.node.name)
    (tmp_path / "project").mkdir()
    own = {
        "ASEQ_RETRY_WAIT": "0.02",
        "NCBI_API_KEY": "made-up",  # which allows more look-ups a second
        "XDG_CACHE_HOME": str(tmp_path / "xdg"),
    }
    return Recipe(page.stem, tmp_path / "project", archive.environ | own)


def add(archive, number, layout="paired", sample=None, size=20_000, **more):
    ids = {"experiment": f"SRX{sample or number:07}", "sample": f"SRS{sample or number:07}"}
    return archive.add_run(f"SRR{number:07}", layout, size, **ids, **more)


def rows(path, delimiter=","):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter=delimiter))


def sequences(data):
    return gzip.decompress(data).decode().splitlines()[1::4]


def holds(folder, *runs):
    return all((folder / f.name).read_bytes() == f.data for run in runs for f in run.files)


def cached(cache):
    return {path.read_bytes() for path in cache.glob("files/*/*")}


def fetched(archive):
    """The runs that were downloaded. A probe for ranges takes a byte or two."""
    return {name[:10] for name, count in archive.sent.items() if count > 1000}


def test_every_recipe_has_a_test():
    assert [page.name for page in RECIPES.glob("*.md") if _test_name(page) not in globals()] == []


@pytest.mark.parametrize("shown", ["b\na", "a 1", "a 2 runs, 5 kB", "…/y"])
def test_output_that_is_not_printed_is_noticed(shown):
    printed = "a 1 run,  7.5 MB\nb\na/x\n"
    assert_shown("a 1 run, 5 kB\n…/x", printed)
    with pytest.raises(AssertionError):
        assert_shown(shown, printed)


def test_the_readme(archive, tmp_path):
    runs = [archive.add_run(id, size=5000) for id in ("ERR12477684", "ERR5060520")]
    readme = Recipe("README", tmp_path, archive.environ | {"XDG_CACHE_HOME": f"{tmp_path}/x"}, ROOT)
    readme.replace("conda ", "# conda ")
    readme.step()
    readme.step()
    assert readme.is_finished and holds(tmp_path / "reads", *runs)
    for run in runs:
        assert int((tmp_path / f"lines/{run.accession}.txt").read_text()) == 8 * run.spots


def test_same_reads(recipe, changing_study):
    recipe.step()
    changing_study.change()
    recipe.step()
    recipe.step()
    assert holds(recipe.folder / "later", changing_study.replaced, changing_study.gained)
    assert recipe.is_finished


def test_geo_to_counts(recipe, archive, needs):
    needs("kallisto")
    samples = {}
    for run, mouse in enumerate((1, 1, 2, 3, 4), 1):
        sex, treatment = "female" if mouse < 3 else "male", "drug" if mouse % 2 else "none"
        attributes = {"tissue": "liver", "sex": sex, "treatment": treatment}
        samples.setdefault(f"GSM{mouse}", []).append(
            add(archive, run, sample=mouse, title=f"mouse {mouse}", attributes=attributes)
        )
    archive.add_series("GSE1", samples)
    # A transcript for each run, made of the run's fragments, so its count is the run's spots.
    every = [run for runs in samples.values() for run in runs]
    with (recipe.folder / "transcripts.fa").open("w") as fasta:
        for run in every:
            pairs = zip(*(sequences(file.data) for file in run.files), strict=True)
            bases = "".join(a + b[::-1].translate(str.maketrans("ACGT", "TGCA")) for a, b in pairs)
            fasta.write(f">{run.accession}\n{bases}\n")

    recipe.step()
    assert not fetched(archive)
    recipe.step()

    counts = {
        folder.name: {
            row["target_id"]: float(row["est_counts"])
            for row in rows(folder / "abundance.tsv", "\t")
            if float(row["est_counts"])
        }
        for folder in (recipe.folder / "counts").iterdir()
    }
    females = {gsm: {run.accession: run.spots for run in samples[gsm]} for gsm in ("GSM1", "GSM2")}
    assert counts == females
    assert fetched(archive) == {"SRR0000001", "SRR0000002", "SRR0000003"}
    design = rows(recipe.folder / "results/metadata.tsv", "\t")
    assert [row["treatment"] for row in design] == ["drug", "drug", "none"]


def test_paper(recipe, archive, needs):
    needs("md5sum")
    samples = {
        f"GSM{n}": [add(archive, n, size=3000, project="PRJNA1", attributes={"tissue": tissue})]
        for n, tissue in enumerate(("liver", "liver", "lung"), 1)
    }
    archive.add_series("GSE1", samples, pubmed_ids=["12345678"])

    assert "Warning" not in recipe.step()
    assert recipe.step().count(": OK") == 4
    assert recipe.is_finished


def test_own_samples(recipe, archive):
    runs = [add(archive, number, sample=1 if number < 3 else None) for number in (1, 2, 3, 4)]
    archive.add_series("GSE1", {"GSM1": runs[:2]})
    (recipe.folder / "own").mkdir()
    own = [gzip.compress(f"@own\n{bases}\n+\nFF:F\n".encode()) for bases in ("AAAC", "GGGT")]
    for mate, data in enumerate(own, 1):
        (recipe.folder / f"own/a{mate}.fq.gz").write_bytes(data)

    recipe.step()

    sheet = {row["sample"]: row for row in rows(recipe.folder / "reads/samplesheet.csv")}
    assert [row["condition"] for row in sheet.values()] == ["treated", "control", "treated"]
    for mate in (0, 1):
        parts = [run.files[mate].data for run in runs]
        wanted = {"liver_a": parts[:2], "liver_b": parts[2:], "mine": [own[mate]]}
        for name, files in wanted.items():
            merged = recipe.folder / sheet[name][f"fastq_{mate + 1}"]
            assert sequences(merged.read_bytes()) == sequences(b"".join(files))
        assert (recipe.folder / f"own/a{mate + 1}.fq.gz").read_bytes() == own[mate]
    recipe.step()
    assert (recipe.folder / "my-pipeline/samples.csv").exists()


def test_snakemake_catalog(recipe, archive, needs):
    needs("fasterq-dump", "latf-load")
    runs = [
        add(archive, 1, size=3000),
        add(archive, 2, "three", size=3000),
        add(archive, 3, "single", size=3000),
        add(archive, 4, "single", size=3000, ena="no-fastq", library_layout="PAIRED"),
        add(archive, 5, size=3000, ena="no-fastq", library_layout="SINGLE"),
    ]
    (recipe.folder / "own").mkdir()
    own = [gzip.compress(f"@own\n{bases}\n+\nFF:F\n".encode()) for bases in ("AAAC", "GGGT")]
    for mate, data in enumerate(own, 1):
        (recipe.folder / f"own/a{mate}.fq.gz").write_bytes(data)
    recipe.replace("--cores 2", "--cores 2 --scheduler greedy")  # which starts no solver

    recipe.step()

    units = ("liver-lane1", "liver-lane2", "lung-lane1", "lung-lane2", "skin-lane1")
    wanted = {
        f"{unit}_{file.role}": file.data
        for unit, run in zip(units, runs, strict=True)
        for file in run.files
        if file.role != "unpaired"
    } | {"mine-lane1_R1": own[0], "mine-lane1_R2": own[1]}
    trimmed = recipe.folder.glob("results/trimmed/*")
    assert {path.name.split(".")[0]: sequences(path.read_bytes()) for path in trimmed} == {
        name: [bases[:40] for bases in sequences(data)] for name, data in wanted.items()
    }
    counted = int((recipe.folder / "results/counts/lung.txt").read_text())
    assert counted == runs[2].spots + runs[3].spots


def test_10x(recipe, archive, needs, tmp_path):
    needs(*loaded_run.LOADERS)
    runs = [add(archive, number, "10x", sample=1, size=3000, ena="one-file") for number in (1, 2)]
    as_bam = tenx_bam.add_run(archive, "SRR0000003", tenx_bam.bam(tenx_bam.rna(40)), 40)
    atac = loaded_run.add(archive, tmp_path, "SRR0000004", "TBTB", (8, 50, 16, 49))
    archive.add_series("GSE1", {"GSM1": runs, "GSM2": [as_bam], "GSM3": [atac]})

    recipe.step()

    assert [*loaded_run.lengths_in(recipe.folder, "reads/cellranger/liver*").values()] == [26, 50]
    for lane, run in enumerate(runs, 1):
        for read, length in (("R1", 28), ("R2", 91)):
            link = recipe.folder / f"reads/cellranger/pbmc_S1_L00{lane}_{read}_001.fastq.gz"
            assert list(map(len, sequences(link.read_bytes()))) == [length] * run.spots
    recipe.step()
    sheet = rows(recipe.folder / "reads/samplesheet.csv")
    assert [(row["sample"], row["fastq_1"][-21:], row["fastq_2"][-21:]) for row in sheet] == [
        ("liver", "SRR0000003_1.fastq.gz", "SRR0000003_2.fastq.gz"),
        *(("pbmc", f"{run.accession}_2.fastq.gz", f"{run.accession}_3.fastq.gz") for run in runs),
    ]
    recipe.step()
    assert [*loaded_run.lengths_in(recipe.folder, "atac/cellranger/*").values()] == [50, 16, 49]


def test_larger_than_disk(recipe, archive, needs):
    needs("rclone")
    runs = [add(archive, number, size=100_000) for number in range(1, 5)]
    (recipe.folder / "list.txt").write_text("".join(f"{run.accession}\n" for run in runs))
    recipe.replace("200GB", "700kB")  # which is less than the project's size
    # A folder stands in for the store. tests/pipeline/queue/test_object_store.py uses an S3 server.
    store = recipe.folder.parent / "store"
    recipe.environ |= {"RCLONE_CONFIG_S3_TYPE": "alias", "RCLONE_CONFIG_S3_REMOTE": str(store)}

    recipe.step()
    counts = {path.stem: int(path.read_text()) for path in recipe.folder.glob("counts/*")}
    assert counts == {run.accession: 8 * run.spots for run in runs}
    recipe.step()
    assert all(holds(store / "my-bucket" / run.accession, run) for run in runs)
    recipe.step()
    recipe.step()
    counted = (recipe.folder / "results/read-counts.tsv").read_text()
    assert counted == "".join(f"{run.experiment}\t{2 * run.spots}\n" for run in runs)
    assert list(recipe.folder.rglob("*.fastq.gz")) == []


def test_trial_run(recipe, archive):
    runs = [add(archive, n, size=200_000, project="PRJNA1") for n in (1, 2, 3)]
    reads = recipe.folder / "reads"

    recipe.step()

    assert {path.name: sequences(path.read_bytes()) for path in reads.glob("*.gz")} == {
        file.name: sequences(file.data)[:1000] for run in runs[:2] for file in run.files
    }
    assert runs[0].spots > 1000
    assert [row["partial"] for row in rows(reads / "samplesheet.csv")] == ["true", "true"]
    recipe.step()
    assert holds(reads, *runs) and "partial" not in (reads / "success.log").read_text()


@pytest.mark.timeout(600)
def test_cluster(needs, monkeypatch, tmp_path):
    """The stand-in archive must share Slurm's network, so a further pytest runs in its sandbox."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    needs("sbatch", "slurmctld", "slurmd", "slurmdbd", "munged", "mariadbd", "ip", *root[:1])
    if subprocess.run([*root, "unshare", "--net", "--mount", "true"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Slurm's sandbox needs root")

    tests = ["tests/slurm/test_recipe.py", "--numprocesses=3", f"--basetemp={tmp_path / 'slurm'}"]
    command = ["bash", ".ci/slurm/sandbox.sh", "pytest", *tests, "--timeout=450"]
    assert subprocess.run(command, cwd=ROOT).returncode == 0


def test_nf_core(recipe, archive):
    runs = [add(archive, 1), add(archive, 2, sample=1), add(archive, 3, "single")]
    archive.add_series("GSE1", {"GSM1": runs[:2]})

    recipe.step()

    assert holds(recipe.folder / "reads", *runs)
    assert len(rows(recipe.folder / "reads/samplesheet.csv")) == 3


def test_after_a_failure(recipe, archive):
    runs = [add(archive, number) for number in (1, 2, 3, 4)]
    listed, reads = recipe.folder / "list.txt", recipe.folder / "reads"
    listed.write_text("SRR0000001\nSRR0000002\nSRR0000003\nSRR00000O4\n")
    archive.plan("SRR0000003_2.fastq.gz", "corrupt", always=True)
    archive.plan("SRR0000003", "corrupt", always=True)  # NCBI's copy

    recipe.step(status=1)
    assert holds(reads, *runs[:2]) and not (reads / "SRR0000003_2.fastq.gz").exists()
    printed = recipe.step()
    assert "SRR0000003\t" in printed and "SRR00000O4\t" in printed

    listed.write_text(listed.read_text().replace("O", "0"))
    archive.lift("SRR0000003_2.fastq.gz")
    archive.lift("SRR0000003")
    archive.sent.clear()
    recipe.step()

    assert holds(reads, *runs) and (reads / "fail.log").read_text() == ""
    assert fetched(archive) == {"SRR0000003", "SRR0000004"}
    recipe.step()


def test_free_space(recipe, archive):
    _, kept = add(archive, 1), add(archive, 2)
    (recipe.folder / "list.txt").write_text("SRR0000001\nSRR0000002\n")
    recipe.environ["ASEQ_LINK"] = "hardlink"  # the default, for anyone but root

    for _ in range(3):
        recipe.step()

    assert cached(recipe.folder / "cache") == {file.data for file in kept.files}
    assert holds(recipe.folder / "reads", kept)

    def run(*command):
        environ = os.environ | recipe.environ
        done = subprocess.run(command, cwd=recipe.folder, env=environ, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stderr.decode()

    run("adaptiseq-wf", "init", ".")
    (recipe.folder / "samples.csv").write_text("sample,accession\nliver,SRR0000001\n")
    run("snakemake", "--cores", "2")
    assert cached(recipe.folder / "results/reads/.cache")
    recipe.step()
    archive.sent.clear()
    [result] = recipe.folder.glob("results/*/liver.*")
    assert "Nothing to be done" in run(
        "snakemake", "--cores", "2", result.relative_to(recipe.folder)
    )
    assert "Nothing to be done" in run("snakemake", "--cores", "2")
    assert not cached(recipe.folder / "results/reads/.cache") and not fetched(archive)
