"""What the summary and the report both say: the verdict, failures by cause, and flags."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.file_names import made_names
from adaptiseq_wf.model.flags import Flag, lacks_reads
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure, Result
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.report.quantities import counted

_LOOK_UP_AGAIN = "Look it up anew: repeat fetch or resolve, or in Snakemake set resolve_again."
# What holds for every case; `next_step` adds what holds for some.
NEXT_STEP = {
    Cause.MALFORMED: "Correct the entry, or take it off the list.",
    Cause.NOT_FOUND: "Look the accession up on the archive's site, and correct or remove it.",
    Cause.NO_FILES: "Look at the record on the archive's site. If it has reads in another form, "
    "ask for that with --format.",
    Cause.CONTROLLED: "Apply to the data's access committee, and use the archive's own client.",
    Cause.LITE_ONLY: "Add --allow-lite if made-up base qualities will do.",
    Cause.LOOKUP: "Run the same command again later. `adaptiseq-wf doctor` shows which archives "
    "this machine reaches.",
    Cause.BROWSER_CHECK: "The archive is turning programs away. Try again later, or ask its "
    "help desk.",
    Cause.CERTIFICATE: "If a proxy inspects TLS here, set SSL_CERT_FILE to its CA certificate. "
    "In a container, install ca-certificates.",
    Cause.MISSING_FILE: f"The file may have moved. {_LOOK_UP_AGAIN}",
    Cause.TRANSFER: "Run the same command again; it resumes. If this recurs, lower "
    "--max-conns-per-host.",
    Cause.DAMAGED: "Run the same command again. If this recurs, the archive's copy may be bad.",
    Cause.STALE: f"{_LOOK_UP_AGAIN} If the file still disagrees with its record, tell the archive.",
    Cause.LOCKED: "To get the same reads, use a cache that has them. To take what the archive has "
    "now, add --update-lock, or for a workflow set ASEQ_UPDATE_LOCK=1.",
    Cause.NAME_CLASH: "Fetch these runs into separate folders.",
    Cause.MISSING_PROGRAM: "Install the program, then run the same command again.",
    Cause.CONVERSION: "Run the same command again.",
    Cause.MERGE: "Use its runs' own files, or, if a run is missing, fetch it. To go without a "
    "run, take it off the list or delete its line in fail.log.",
    Cause.NOT_DOWNLOADED: "Run `adaptiseq-wf download` first, with the same -o and --cache.",
    Cause.CHANGED: "To have the reads back, run the command that fetched them again. "
    "A changed file is then moved aside.",
    Cause.NO_ROOM: "Raise --max-disk (max_disk), and run the same command again.",
    Cause.INCOMPLETE: "See why the run that it lacks failed, or take that run off your sheet.",
    Cause.COMMAND: "Correct --exec if need be, and start again; finished samples are skipped.",
    Cause.OTHER: "Run the same command again.",
}
_NOUNS = {
    "run": (Kind.RUN, Kind.GSA_RUN),
    "experiment": (Kind.EXPERIMENT, Kind.GSA_EXPERIMENT),
    "sample": (Kind.SAMPLE, Kind.BIOSAMPLE, Kind.GEO_SAMPLE, Kind.GSA_SAMPLE),
    "project": (
        *(Kind.STUDY, Kind.BIOPROJECT, Kind.SUBMISSION, Kind.ARRAY_EXPRESS, Kind.GEO_SERIES),
        *(Kind.GSA_PROJECT, Kind.GSA_DATASET),
    ),
    "GSA-Human accession": (Kind.GSA_HUMAN,),
}
_OF_A_SAMPLE = (Cause.INCOMPLETE, Cause.COMMAND, Cause.NO_ROOM)
_FAULTY_COPY = (Cause.MISSING_FILE, Cause.DAMAGED, Cause.STALE)
_OF_A_COPY = (*_FAULTY_COPY, Cause.TRANSFER, Cause.MISSING_PROGRAM, Cause.CONVERSION, Cause.NO_ROOM)
# A failure's message says so if ENA's FASTQ was refused, and if NCBI's copy then failed too.
_REFUSED_AS_FLAT, _NCBI_TRIED = "FASTQ has made-up base qualities", "NCBI's copy"
# The manifest still lists ENA's FASTQ for a run with one of these flags.
_IN_PLACE_OF_FASTQ = {Flag.NCBI_FOR_UNAVAILABLE, Flag.NCBI_FOR_QUALITIES, Flag.NCBI_FOR_SPEED}
_LARGER_GROUPS = (
    *(Kind.SAMPLE, Kind.BIOSAMPLE, Kind.GSA_SAMPLE),
    *(Kind.STUDY, Kind.BIOPROJECT, Kind.GSA_PROJECT, Kind.GSA_DATASET),
)


def next_step(cause: Cause, failures: Sequence[Failure], runs: Iterable[Run] = ()) -> str:
    """Advice that names an option only if it could help, and so is not in force already."""
    ids = {failure.id for failure in failures}
    failed = [run for run in runs if run.accession in ids]
    advice = [NEXT_STEP[cause]]

    def only(some: Sequence[str]) -> str:
        return "" if len(some) == len(ids) else f" for {first_few(some)}"

    if cause in _FAULTY_COPY:
        tried = {failure.id for failure in failures if _NCBI_TRIED in failure.message}
        untried = [run for run in failed if run.accession not in tried and _ncbi_may_have(run)]
        # FASTQ that ENA made and cannot serve is sought at NCBI unasked.
        sought = [r for r in untried if cause is not Cause.DAMAGED and _is_made_by_ena(r)]
        if others := [run.accession for run in untried if run not in sought]:
            advice.append(f"NCBI may have a good copy: try -d sra{only(others)}.")
        if sought:
            advice.append("NCBI's copy is tried too, unless you give --no-sra-fallback.")
    flat = [failure.id for failure in failures if _REFUSED_AS_FLAT in failure.message]
    if flat and cause is not Cause.LITE_ONLY:
        advice.append(f"Or add --allow-lite{only(flat)}, if made-up base qualities will do.")
    lacking = [run.accession for run in failed if Flag.NCBI_FOR_READ in run.flags]
    if lacking and cause in _OF_A_COPY:
        advice.append(
            f"Or add --allow-lite{only(lacking)}, to take ENA's FASTQ although it lacks a read."
        )
    if cause is Cause.CONVERSION:
        is_bam = failed and all(run.is_from_bam for run in failed)
        remedy = "--format submitted" if is_bam else "newer sra-tools"
        advice.insert(1, f"If this recurs, try {remedy}.")
    if cause is Cause.TRANSFER and failed and all(map(_has_ftp, failed)):
        advice.append("Another protocol (-r) may also get through.")
    if cause is Cause.MERGE and all(kind_of(id) in _LARGER_GROUPS for id in ids):
        advice.append("-e ex merges smaller groups.")
    return " ".join(advice)


def _ncbi_may_have(run: Run) -> bool:
    """ENA's .sra or BAM is converted only if NCBI has none, and its submitted files are its own."""
    is_submitted = any("/vol1/run/" in file.url for file in run.files)
    return run.source == "ena" and not (run.convert or is_submitted)


def _is_made_by_ena(run: Run) -> bool:
    return {file.name for file in run.files}.issubset(made_names(run.accession, "fastq.gz"))


def _has_ftp(run: Run) -> bool:
    return any(url.startswith("ftp:") for file in run.files for url in file.mirrors)


def runs_and_groups(runs: int, groups: int) -> str:
    return counted(runs, "run") + (f" and {counted(groups, 'merged group')}" if groups else "")


def failed_count(failures: Sequence[Failure]) -> str:
    """Beside a count of runs, "1 failed" must not hide that the one is a whole project."""
    nouns = Counter(map(_noun, failures))
    kinds = ", ".join(counted(number, noun) for noun, number in nouns.items())
    return f"{len(failures):,} failed" + ("" if set(nouns) == {"run"} else f" ({kinds})")


def _noun(failure: Failure) -> str:
    if failure.cause is Cause.MERGE:
        return "merge"
    if failure.cause is Cause.MALFORMED:
        return "mistyped accession"
    kind = kind_of(failure.id)
    # What is no accession is the user's name for a sample, or a run of a hand-made manifest.
    named = "sample" if failure.cause in _OF_A_SAMPLE else "run"
    return next((noun for noun, kinds in _NOUNS.items() if kind in kinds), named)


def failure_line(failure: Failure) -> str:
    """The ID is given once, though a message that a sample's runs share starts with an ID."""
    if failure.message.startswith(f"{failure.id} "):
        return failure.message
    return f"{failure.id}: {failure.message}"


def headline(result: Result) -> str:
    """Tell success, partial failure and total failure apart."""
    if not (result.delivered or result.failed):
        return "Nothing to do"
    if not result.delivered:
        return f"Nothing delivered: {failed_count(result.failed)}"
    groups = sum(1 for delivery in result.delivered if delivery.parts)
    kinds = runs_and_groups(len(result.delivered) - groups, groups)
    remarks = []
    if partial := sum(lacks_reads(one.id, one.flags) for one in result.delivered):
        remarks.append(f"{'all' if partial == len(result.delivered) else f'{partial:,}'} partial")
    if waiting := len(unconverted(result.runs, result.delivered)):
        remarks.append(f"{waiting:,} still to be converted")
    kinds += f" ({', '.join(remarks)})" if remarks else ""
    verb = "downloaded" if waiting else "delivered"
    if result.failed:
        state = "done" if result.released else "in place"
        return f"Partly {verb}: {kinds} {state}, {failed_count(result.failed)}"
    return f"All {verb}: {kinds}"


def unconverted(runs: Iterable[Run], delivered: Iterable[Delivery]) -> set[str]:
    """The runs that are there as .sra or BAM, and are to become FASTQ."""
    sources = {one.id: one for one in delivered if {"sra", "bam"} & {f.role for f in one.files}}
    return {
        run.accession
        for run in runs
        if (one := sources.get(run.accession))
        and (run.convert or (run.source == "ena" and _IN_PLACE_OF_FASTQ.intersection(one.flags)))
    }


def by_cause(failures: Iterable[Failure]) -> dict[Cause, list[Failure]]:
    """The commonest cause comes first."""
    groups: dict[Cause, list[Failure]] = defaultdict(list)
    for failure in failures:
        groups[failure.cause].append(failure)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def by_flag(result: Result) -> dict[str, list[str]]:
    """The IDs that carry each flag, the commonest flag first."""
    # Until a run is delivered, its flags are those that resolving gave it.
    flags = {run.accession: run.flags for run in result.runs}
    flags.update((delivery.id, delivery.flags) for delivery in result.delivered)
    groups: dict[str, list[str]] = defaultdict(list)
    for id, raised in flags.items():
        for flag in raised:
            groups[flag].append(id)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))
