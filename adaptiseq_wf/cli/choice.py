"""Which runs of which manifest a command works on."""

from collections.abc import Sequence
from pathlib import Path

import click

from adaptiseq_wf.inputs.manifest_tsv import read_manifest
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.folder.lock import with_locks

manifest_option = click.option(
    "--manifest",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="The manifest that resolve wrote. Default: manifest.tsv in the output folder.",
)


def chosen_runs(
    folder: Path, manifest: Path | None, batches: Sequence[str] = (), accessions: Sequence[str] = ()
) -> list[Run]:
    path = manifest or folder / "manifest.tsv"
    if not manifest and not path.exists():
        raise InputError(f"there is no {path}; run resolve first, or name one with --manifest")
    runs = with_locks(read_manifest(path), path.parent)
    if batches:
        _require(batches, [run.batch for run in runs], f"{path} has no batch")
        runs = [run for run in runs if run.batch in batches]
    if accessions:
        where = f"batch {', '.join(batches)} of {path}" if batches else path
        _require(accessions, [run.accession for run in runs], f"{where} has no run")
        runs = [run for run in runs if run.accession in accessions]
    return runs


def _require(asked: Sequence[str], known: Sequence[str], complaint: str) -> None:
    if unknown := sorted(set(asked).difference(known)):
        there = first_few(sorted(set(known)), 5) or "none"
        raise InputError(f"{complaint} {first_few(unknown, 5)}; it has {there}")
