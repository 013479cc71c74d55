"""What a command says when it has finished."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from adaptiseq_wf.cli.streams import aligned, answer, say
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Change, Estimate, Failure, Measured, Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.report.findings import (
    by_cause,
    by_flag,
    failed_count,
    failure_line,
    headline,
    next_step,
    unconverted,
)
from adaptiseq_wf.report.quantities import counted, duration_text, rate_text, size_text

_MOST_LINES = 8
_ORIGINS = {
    "used": "done earlier",
    "cut": "cut from whole files",
    "cache": "from the cache",
    "present": "already in place",
}


def _resolved(result: Result) -> str:
    """The verdict of a request that was to download nothing."""
    if not result.runs:
        return f"Nothing resolved: {failed_count(result.failed)}"
    files = counted(sum(len(run.files) for run in result.runs), "file")
    size = size_text(sum(run.download_size for run in result.runs))
    size = f"about {size} for the first reads" if any(r.first_reads for r in result.runs) else size
    found = f"{counted(len(result.runs), 'run')} ({files}, {size})"
    if result.failed:
        return f"Partly resolved: {found}, {failed_count(result.failed)}"
    return f"Resolved {found}"


def show_result(result: Result, resolving: bool = False) -> None:
    """The verdict comes last, where a reader looks first, and where `tail` finds it."""
    _show_speeds(result.measured)
    _show_flags(result)
    show_changes(result.changes)
    show_failures(result.failed, runs=result.runs)
    total_failure = not (result.delivered or (resolving and result.runs))
    verdict = _resolved(result) if resolving else headline(result)
    say(verdict, colour="green" if result.ok else "red" if total_failure else "yellow")
    if result.delivered:
        files = [file for delivery in result.delivered for file in delivery.files]
        size = size_text(sum(file.size for file in files))
        say(f"  {counted(len(files), 'file')}, {size} ({_origins(result)})")
    if released := {run.accession for run in result.runs}.intersection(result.released):
        say(f"  {counted(len(released), 'run')} released after use, and no longer on disk")
    show_transfer(result)
    waiting = unconverted(result.runs, result.delivered)
    bams = waiting.intersection(run.accession for run in result.runs if run.is_from_bam)
    for kind, ids in ((".sra", waiting - bams), ("BAM", bams)):
        if ids:
            came = f"{counted(len(ids), 'run')} came as {kind}"
            say(f"  {came}; `adaptiseq-wf convert` makes the FASTQ")
    names = ["fail.log"] if result.failed else []
    names += ("manifest.tsv", "metadata.tsv", "samplesheet.csv", "report.html")
    there = [name for name in names if Path(result.output, name).exists()]
    say(f"  In {Path(result.output).absolute()}{': ' if there else ''}{', '.join(there)}")


def show_changes(changes: Sequence[Change]) -> None:
    if changes:
        say(f"Changed at the archives ({len(changes):,})", colour="yellow")
        say(*(f"  {change.text}" for change in changes))


def _origins(result: Result) -> str:
    counts = Counter(
        ("group" if one.parts else "run", _ORIGINS.get(one.origin, one.origin))
        for one in result.delivered
    )
    return ", ".join(f"{counted(number, kind)} {how}" for (kind, how), number in counts.items())


def show_transfer(result: Result) -> None:
    if result.received:
        rate = rate_text(result.received / result.seconds)
        say(f"  {size_text(result.received)} received in {duration_text(result.seconds)}, {rate}")


def show_failures(
    failures: Sequence[Failure],
    most: int | None = _MOST_LINES,
    show: Callable[..., None] = say,
    runs: Sequence[Run] = (),
) -> None:
    for cause, group in by_cause(failures).items():
        show(f"{cause[0].upper()}{cause[1:]} ({len(group):,})", colour="red")
        show(*(f"  {failure_line(failure)}" for failure in group[:most]))
        if most and len(group) > most:
            show(f"  and {len(group) - most:,} more, in fail.log")
        show(f"  Next: {next_step(cause, group, runs)}")


def list_failures(failures: Sequence[Failure]) -> None:
    say(*(f"{failure.id}: {failure.detail}" for failure in failures))


def show_estimate(estimate: Estimate, settings: Settings) -> None:
    rows = [
        ("Runs", f"{estimate.runs:,}"),
        ("Files", f"{estimate.files:,}"),
        ("Size at the archives", size_text(estimate.size)),
        ("Already in place", size_text(estimate.present)),
        ("In the cache", size_text(estimate.cached)),
        ("In unfinished downloads", size_text(estimate.partial)),
        ("To download", size_text(estimate.needed)),
    ]
    if estimate.converted:
        rows.append(("Space for converted FASTQ", f"about {size_text(estimate.converted)}"))
    if estimate.merged:
        rows.append(("Space for merged files", size_text(estimate.merged)))
    rows.append(("Free space", size_text(estimate.free)))
    answer("Dry run; nothing was written.", *aligned(rows))
    if estimate.refusal:
        answer(f"{estimate.refusal[0].upper()}{estimate.refusal[1:]}.", colour="red")
    elif settings.disk_limit and settings.exec:
        room = min(estimate.free, settings.disk_limit)
        answer(f"At most {size_text(room)} will be on disk at once, as used reads are released.")
    elif (lacking := estimate.needed + estimate.converted + estimate.merged - estimate.free) > 0:
        answer(f"That is about {size_text(lacking)} more than there is room for.", colour="red")


def _show_flags(result: Result) -> None:
    flagged = by_flag(result)
    if quicker := flagged.pop(Flag.NCBI_FOR_SPEED, None):  # as asked, so no warning
        runs = set(quicker) - {delivery.id for delivery in result.delivered if delivery.parts}
        say(f"{counted(len(runs), 'run')} {Flag.NCBI_FOR_SPEED}")
    groups = list(flagged.items())
    for flag, ids in groups[:_MOST_LINES]:
        say(f"Flagged ({len(ids):,}): {flag}", colour="yellow")
        say(f"  {first_few(ids, 6)}")
    if len(groups) > _MOST_LINES:
        say(f"{counted(len(groups) - _MOST_LINES, 'more flag')}, in success.log and manifest.tsv")


def _show_speeds(measured: Sequence[Measured]) -> None:
    rates: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for step in measured:
        rates[step.host][step.level].append(step.rate)
    for host, levels in rates.items():
        tried = (
            f"{rate_text(sum(seen) / len(seen))} with {counted(level, 'connection')}"
            for level, seen in levels.items()
        )
        say(f"Speed from {host}: {', '.join(tried)}")
