"""A paper's paragraphs on methods and data availability. Long lists become counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from pathlib import PurePath

from msgspec import Struct

from adaptiseq_wf.model.accessions import Kind, is_gsa, kind_of
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Change, Delivery
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.model.text import counted, one_line

_MOST_RUNS, _MOST_PROJECTS = 6, 20  # that a sentence names
_ARCHIVES = {
    "ena": "the European Nucleotide Archive (ENA)",
    "ncbi": "the NCBI Sequence Read Archive (SRA)",
    "gsa": "the Genome Sequence Archive (GSA)",
}
_PROJECTS = (
    *(Kind.BIOPROJECT, Kind.STUDY, Kind.SUBMISSION, Kind.GEO_SERIES, Kind.ARRAY_EXPRESS),
    *(Kind.GSA_PROJECT, Kind.GSA_DATASET),
)
_GEO = "the Gene Expression Omnibus (GEO)"
_CATALOGUES = {Kind.GEO_SERIES: _GEO, Kind.ARRAY_EXPRESS: "ArrayExpress"}
# The first check of each file, in a line of success.log.
_FIRST_CHECK = re.compile(r"(?:^|: )(md5|size|length of the reply)(?=[,;]|$)")


class Citation(Struct, frozen=True):
    methods: str
    data_availability: str
    warnings: list[str]  # why the text may not be ready for a paper


class CitedRun(Struct, frozen=True):
    run: Run
    delivery: Delivery
    date: str


class Facts(Struct, frozen=True, kw_only=True):
    runs: list[CitedRun]
    merges: list[Delivery]
    samples: list[NamedSample]
    conditions: dict[str, tuple[str, ...]]  # of --where, by the accession that was asked for
    left_out: list[list[str]]  # for each run that was not selected, the accessions that led to it
    withdrawn: list[Change]
    pubmed_ids: dict[str, set[str]]  # by study or series

    @property
    def asked(self) -> set[str]:
        return {id for one in self.runs for id in one.run.asked or (one.run.accession,)}

    @property
    def unexplained(self) -> list[list[str]]:
        """Those of `left_out` for which no condition is on record."""
        return [ids for ids in self.left_out if self.conditions.keys().isdisjoint(ids)]

    def share(self, runs: Collection[CitedRun]) -> str:
        if len(runs) == len(self.runs):
            return {1: "the run", 2: "both runs"}.get(len(runs), f"all {len(runs):,} runs")
        ids = sorted(one.run.accession for one in runs)
        return counted(len(ids), "run") + (f" ({_listed(ids)})" if len(ids) <= _MOST_RUNS else "")


def methods(facts: Facts) -> str:
    parts = (_download, _selection, _checks, _conversions, _merges)
    return _paragraph(sentence for part in parts for sentence in part(facts))


def _download(facts: Facts) -> Iterator[str]:
    runs = [one.run for one in facts.runs]
    samples = {run.name or run.geo_samples or run.sample for run in runs}
    amount = counted(len(runs), "run")
    amount += f" of {counted(len(samples), 'sample')}" * all(samples)
    sources = Counter(run.source for run in runs if run.source in _ARCHIVES)
    archives = [
        _ARCHIVES[source].replace(")", f"; {counted(number, 'run')})", int(number < len(runs)))
        for source, number in sources.most_common()
    ]
    origin = f" from {_listed(archives)}" if archives else ""
    when = _period(one.date for one in facts.runs)
    ours = _program("adaptiseq-wf", (one.delivery.provenance.version for one in facts.runs))
    named = _named(facts.asked, runs)
    yield f"Sequencing reads of {named} ({amount}) were downloaded{origin}{when} with {ours}"


def _named(asked: set[str], runs: Iterable[Run]) -> str:
    """Projects as the user named them. Many smaller accessions go by their projects."""
    projects = {id for id in asked if kind_of(id) in _PROJECTS}
    others = asked - projects
    if len(others) <= _MOST_RUNS:
        return _listed(sorted(projects) + sorted(others), _MOST_PROJECTS)
    studies = sorted({run.study for run in runs if projects.isdisjoint(run.asked)} - {""})
    rest = f"{len(others):,} individually listed accessions"
    rest += f" in {_listed(studies, _MOST_PROJECTS)}" if studies else ""
    return f"{_listed(sorted(projects), _MOST_PROJECTS)} and of {rest}" if projects else rest


def _selection(facts: Facts) -> Iterator[str]:
    asked, chosen = facts.asked, defaultdict(list)
    for id in sorted(asked & facts.conditions.keys()):
        chosen[facts.conditions[id]].append(id)
    for tests, ids in list(chosen.items())[:_MOST_RUNS]:
        scope = f" of {_listed(ids, _MOST_RUNS)}" * (len(ids) < len(asked))
        rule = _listed([f'"{test}"' for test in tests])
        yield f"Runs{scope} were selected by their metadata, requiring {rule}"
    if len(chosen) > _MOST_RUNS:
        yield f"Other runs were chosen by {counted(len(chosen) - _MOST_RUNS, 'further selection')}"
    if facts.left_out:
        unknown = ", whose conditions are not recorded," * (not chosen)
        subject = "A selection" if unknown else "The selection"
        yield f"{subject}{unknown} left out {counted(len(facts.left_out), 'run')}"
    if named := [one for one in facts.runs if one.run.name]:
        names = {one.run.name for one in named}
        sheets = {PurePath(one.sheet).name for one in facts.samples if one.name in names}
        files = sorted(name for name in sheets if PurePath(name).suffix)  # A DataFrame has none.
        sheet = "A sample sheet" + f" ({_listed(files, _MOST_RUNS)})" * bool(files)
        yield f"{sheet} assigned {facts.share(named)} to {counted(len(names), 'sample')}"
    if local := sum(bool(one.local) for one in facts.samples):
        yield f"Reads from local files were added for {counted(local, 'sample')}"
    if cut := [one for one in facts.runs if Flag.FIRST_READS in one.delivery.flags]:
        sizes = [f"{size:,} " for size in {one.run.first_reads for one in cut}]
        size = sizes[0] if len(sizes) == 1 and cut[0].run.first_reads else ""
        yield f"For {facts.share(cut)}, only the first {size}reads or read pairs were taken"


def _checks(facts: Facts) -> Iterator[str]:
    """The checks of a trial's files are of their form alone, so they are not worth a sentence."""
    whole = [one for one in facts.runs if Flag.FIRST_READS not in one.delivery.flags]
    by_check = defaultdict(list)
    for one in whole:
        checks = set(_FIRST_CHECK.findall(one.delivery.check))
        if checks == {"md5"}:
            by_check["verified against the archive's MD5 checksums"].append(one)
        elif checks and checks <= {"md5", "size"}:
            by_check["checked against the archive's file sizes, but not by checksum"].append(one)
        else:
            by_check["not compared with a checksum or size from the archive"].append(one)
    for check, runs in sorted(by_check.items(), key=lambda pair: -len(pair[1])):
        yield f"The downloaded files of {facts.share(runs)} were {check}"
    for tool, name in (("gzip", "a test of gzip integrity"), ("vdb-validate", "vdb-validate")):
        passed = re.compile(rf", {tool}(?=[,;]|$)")
        if runs := [one for one in whole if passed.search(one.delivery.check)]:
            yield f"The files of {facts.share(runs)} also passed {name}"


def _conversions(facts: Facts) -> Iterator[str]:
    made, from_bam = defaultdict(list), []
    for one in facts.runs:
        has_source = any(file.role in ("sra", "bam") for file in one.delivery.files)
        if "rebuilt from" in one.delivery.check or (one.run.is_from_bam and not has_source):
            from_bam.append(one)
        elif "converted" in one.delivery.check or (one.run.convert and not has_source):
            made[one.delivery.provenance.sra_tools].append(one)
    for version, runs in sorted(made.items()):
        tools = _program("sra-tools", [version])
        yield f"For {facts.share(runs)}, SRA files were converted to FASTQ with {tools}"
    if from_bam:
        yield f"For {facts.share(from_bam)}, FASTQ was rebuilt from the submitted 10x BAM files"
    converted = [one for runs in (*made.values(), from_bam) for one in runs]
    if agreeing := [one for one in converted if "as the archive says" in one.delivery.check]:
        scope = "each converted run" if agreeing == converted else facts.share(agreeing)
        yield f"The number of spots in {scope} matched the archive's count"
    flat = {Flag.LITE, Flag.FLAT_QUALITIES}
    if runs := [one for one in facts.runs if flat.intersection(one.delivery.flags)]:
        yield f"The files of {facts.share(runs)} have uniform base qualities, as in SRA Lite"


def _merges(facts: Facts) -> Iterator[str]:
    levels = {
        "experiment": (Kind.EXPERIMENT, Kind.GSA_EXPERIMENT),
        "study": _PROJECTS,
    }
    by_level = defaultdict(list)
    for one in (one for one in facts.merges if len(one.parts) > 1):
        level = next((name for name, kinds in levels.items() if kind_of(one.id) in kinds), "sample")
        by_level[level].append(one)
    for level, groups in sorted(by_level.items()):
        runs = counted(sum(len(one.parts) for one in groups), "run")
        sets = counted(len(groups), "set")
        yield f"Runs of the same {level} were concatenated ({runs} into {sets} of files)"


def data_availability(facts: Facts) -> str:
    places: dict[str, set[str]] = defaultdict(set)
    withdrawn = {change.id for change in facts.withdrawn}
    for run in (one.run for one in facts.runs if one.run.accession not in withdrawn):
        own = {id for id in run.asked if kind_of(id) in _PROJECTS}
        for id in own:
            if (kind := kind_of(id)) and kind in _CATALOGUES:
                places[_CATALOGUES[kind]].add(id)
        insdc = f"{_ARCHIVES['ena']} or {_ARCHIVES['ncbi']}"
        home = _ARCHIVES["gsa"] if is_gsa(run.accession) else _ARCHIVES.get(run.source, insdc)
        ids = {id for id in own if kind_of(id) not in _CATALOGUES}
        places[home].update(ids or [run.study or run.accession])
    homes = defaultdict(list)
    for place, ids in places.items():
        plural = "s" * (len(ids) > 1)
        homes[f"accession{plural} {_listed(sorted(ids), _MOST_PROJECTS)}"].append(place)
    where = [f"from {_listed(names)} under {text}" for text, names in homes.items()]
    sentences = [f"The sequencing data used in this study are available {_listed(where)}"]
    sentences *= bool(where)
    if ids := withdrawn:
        day = _day(max(change.date for change in facts.withdrawn))
        runs = f"runs {_listed(sorted(ids), _MOST_PROJECTS)} were"
        runs = runs if len(ids) > 1 else f"run {min(ids)} was"
        sentences.append(f"As of {day}, {runs} no longer listed by the archive")
    studies = facts.asked.union(one.run.study for one in facts.runs)
    if papers := {id for study in studies for id in facts.pubmed_ids.get(study, ())}:
        listed = _listed(sorted(papers, key=int), _MOST_PROJECTS)
        plural = "s" * (len(papers) > 1)
        sentences.append(f"The archives link these data to PubMed ID{plural} {listed}")
    return _paragraph(sentences)


def _paragraph(sentences: Iterable[str]) -> str:
    return one_line(" ".join(f"{sentence}." for sentence in sentences))


def _listed(words: list[str], most: int = 0) -> str:
    if 0 < most < len(words) - 1:
        words = [*words[:most], f"{len(words) - most:,} others"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def _program(name: str, versions: Iterable[str]) -> str:
    found = set(versions)
    if not (known := sorted(found - {""})):
        return f"{name} (version not recorded)"
    return f"{name} {_listed(known)}" + " (version not recorded for some runs)" * ("" in found)


def _period(dates: Iterable[str]) -> str:
    if not (known := sorted(set(dates) - {""})):
        return ""
    first, last = _day(known[0]), _day(known[-1])
    return f" on {first}" if first == last else f" between {first} and {last}"


def _day(text: str) -> str:
    day = date.fromisoformat(text)
    return f"{day.day} {day:%B %Y}"
