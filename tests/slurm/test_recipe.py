"""docs/recipes/cluster.md, with each of the three networks that it describes."""

import pytest
from manual.pages import Recipe

LOCALLY = "  download_locally: true\n"


@pytest.fixture
def follow(site, archive):
    def follow(*changes):
        recipe = Recipe("cluster", site.folder, site.environ)
        run = archive.add_run("SRR0000001", size=20_000)
        recipe.step()
        (site.folder / "samples.csv").write_text("sample,accession\nliver,SRR0000001\n")
        for old, new in changes:
            recipe.replace(old, new)

        recipe.step()

        assert recipe.is_finished
        assert site.counts == {"liver": 2 * run.spots}
        cached = {path.read_bytes() for path in site.folder.parent.glob("read-cache/files/*/*")}
        assert cached == {file.data for file in run.files}
        rules = [job.rule for job in site.jobs()]
        assert len(rules) == len(set(rules)), "the recipe's retry has hidden a failure"

    return follow


def test_as_written(site, follow):
    follow()

    assert site.partitions == {("count", "compute"), ("table", "compute")}


def test_where_all_nodes_have_a_network(site, follow):
    site.ask_often()

    follow((LOCALLY, ""), ("slurm_partition: compute", "slurm_partition: transfer"))

    assert [(job.rule, job.cpus) for job in site.jobs()] == [
        ("download", 1),
        ("count", 1),
        ("table", 1),
    ]


def test_where_one_partition_has_a_network(site, follow):
    site.ask_often()

    follow((LOCALLY, "  network_resources: [slurm_partition=transfer]\n"))

    assert site.partitions == {
        *((rule, "transfer") for rule in ("resolve", "describe", "download")),
        *((rule, "compute") for rule in ("count", "table")),
    }
