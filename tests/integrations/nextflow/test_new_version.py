"""An upgrade that changes only the release's number."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_a_new_number_reruns_and_fetches_nothing(releaser, archive, tmp_path):
    id, installed = archive.add_run("SRR0000001", "single", 5_000).accession, tmp_path / "installed"
    for folder in ("adaptiseq_wf", "workflow"):
        shutil.copytree(ROOT / folder, installed / folder)
    assert releaser([id], {}, release=installed).tasks("COUNT") == [id]
    archive.sent.clear()

    (installed / "adaptiseq_wf/version.py").write_text('VERSION = "100.0.0"\n')
    resumed = releaser([id], {}, "-resume", release=installed)

    assert (resumed.status, resumed.tasks("COUNT", "Cached"), archive.sent) == (0, [id], {})
    assert "adaptiseq-wf 100.0.0" in (tmp_path / "reads/report.html").read_text()
