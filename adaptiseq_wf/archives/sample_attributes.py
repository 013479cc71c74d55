"""What the archives say of each run's sample: tissue, treatment, genotype and so on."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping

from adaptiseq_wf.archives.ena_samples import EnaSamples, Pairs
from adaptiseq_wf.archives.formats import may_ask_ncbi
from adaptiseq_wf.archives.geo_site import FamilyFiles
from adaptiseq_wf.archives.gsa_site import GsaSite
from adaptiseq_wf.archives.metadata import METADATA_COLUMNS, Attributes
from adaptiseq_wf.archives.ncbi import Ncbi
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.spellings import USUAL_ATTRIBUTE, attribute_name
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.net.lookup import TRIES, Lookup

Rows = Mapping[str, Mapping[str, str]]  # by run
Heard = tuple[dict[str, Pairs], dict[str, RunError]]  # by run


async def collect(rows: Rows, settings: Settings, listener: Listener) -> Attributes:
    result = Attributes()
    async with Lookup(settings) as lookup, asyncio.TaskGroup() as tasks:
        # GEO comes last, and so wins: submitters correct a sample there.
        papers = result.pubmed_ids
        asking = (_insdc(rows, lookup, papers), _gsa(rows, lookup), _geo(rows, lookup, papers))
        sources = [tasks.create_task(one) for one in asking]
    problems: dict[str, RunError] = {}
    for source in sources:
        found, failed = source.result()
        problems |= failed
        for run, pairs in found.items():
            result.values.setdefault(run, {}).update(columns(pairs, rows[run]))
    # SRA holds a copy of GEO's attributes, so either will do.
    for run in sorted(problems.keys() - result.values.keys()):
        result.unanswered[run] = str(problems[run])
    if result.unanswered:
        names, why = first_few(list(result.unanswered)), next(iter(result.unanswered.values()))
        listener(Notice(f"The sample attributes of {names} could not be looked up ({why})."))
    return result


def columns(pairs: Pairs, row: Mapping[str, str]) -> dict[str, str]:
    """One source's attributes of the run in `row`. Several values of one name are joined."""
    found: dict[str, dict[str, None]] = {}
    for spelling, text in pairs:
        name = attribute_name(spelling)
        name, value = USUAL_ATTRIBUTE.get(name, name) or "attribute", " ".join(text.split())
        if name in METADATA_COLUMNS:
            if value == row.get(name):
                continue
            name += "_attribute"
        if value:
            found.setdefault(name, {})[value] = None
    return {name: "; ".join(values) for name, values in found.items()}


async def _insdc(rows: Rows, lookup: Lookup, pubmed_ids: dict[str, set[str]]) -> Heard:
    """NCBI first, as it takes 500 experiments a request, and has ENA's and DDBJ's too."""
    settings = lookup.settings
    runs = sorted(run for run in rows if kind_of(run) is Kind.RUN)
    found: dict[str, Pairs] = {}
    problems: dict[str, RunError] = {}
    if may_ask_ncbi(settings):
        experiments = {run: rows[run].get("experiment", "") for run in runs}
        records, problems = await Ncbi(lookup).packages(experiments)
        found = {run: record.attributes for run, (record,) in records.items()}
        for run, (record,) in records.items():
            study = rows[run].get("study") or rows[run].get("secondary_study", "")
            pubmed_ids.setdefault(study, set()).update(record.pubmed_ids)
    samples_of = {
        run: _listed(rows[run], "sample", Kind.BIOSAMPLE)
        or _listed(rows[run], "secondary_sample", Kind.SAMPLE)
        for run in runs
        if run not in found and settings.database != "sra"
    }
    samples, failed = await EnaSamples(lookup).find(
        sorted({one for names in samples_of.values() for one in names})
    )
    for run, names in samples_of.items():
        if errors := [failed[one] for one in names if one in failed]:
            problems.setdefault(run, errors[0])
        elif names:
            found[run] = [pair for one in names for pair in samples[one]]
    unknown = RunError(Cause.LOOKUP, "no archive describes its sample")
    return found, {run: problems.get(run, unknown) for run in runs if run not in found}


async def _geo(rows: Rows, lookup: Lookup, pubmed_ids: dict[str, set[str]]) -> Heard:
    """Only for series that were asked for: a lone sample is not worth its family file."""
    files = FamilyFiles(lookup)
    found: dict[str, Pairs] = {}
    problems: dict[str, RunError] = {}
    for series, runs in _runs_by(rows, "accession", Kind.GEO_SERIES):
        try:
            samples = await files.samples_of(series) or {}
        except RunError as error:
            problems |= dict.fromkeys(runs, error)
            continue
        for run in runs:
            names = samples.keys() & _listed(rows[run], "geo_samples", Kind.GEO_SAMPLE)
            if pairs := [pair for one in sorted(names) for pair in samples[one].attributes]:
                found[run] = [*found.get(run, ()), *pairs]
    pubmed_ids.update(files.pubmed_ids)
    return found, problems


async def _gsa(rows: Rows, lookup: Lookup) -> Heard:
    site = GsaSite(lookup)
    found: dict[str, Pairs] = {}
    problems: dict[str, RunError] = {}
    for dataset, runs in _runs_by(rows, "submission", Kind.GSA_DATASET):
        failure = RunError(Cause.LOOKUP, f"the workbook of {dataset} leaves it out")
        try:
            records = (await site.workbook(dataset, TRIES))[1]
            found |= {one.run: one.attributes for one in records if one.run in rows}
        except RunError as error:
            failure = error
        problems |= {run: failure for run in runs if run not in found}
    return found, problems


def _runs_by(rows: Rows, column: str, kind: Kind) -> list[tuple[str, list[str]]]:
    """Each accession of this kind in `column`, with its runs."""
    runs_of = defaultdict(list)
    for run, row in rows.items():
        for accession in _listed(row, column, kind):
            runs_of[accession].append(run)
    return sorted(runs_of.items())


def _listed(row: Mapping[str, str], column: str, kind: Kind) -> list[str]:
    return [one for one in row.get(column, "").split(";") if kind_of(one) is kind]
