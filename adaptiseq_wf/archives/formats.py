"""Which of a run's files the settings ask for, and from which archive."""

from msgspec.structs import replace

from adaptiseq_wf.archives.all_reads import evidence_of, may_lack_a_read, with_described_roles
from adaptiseq_wf.archives.records import Offer, RunRecord
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.spot import describe


def may_ask_ncbi(settings: Settings) -> bool:
    return settings.database == "sra" or not settings.no_sra_fallback


def wants_ena_fastq(settings: Settings) -> bool:
    return settings.wanted == "fastq.gz" and not settings.always_convert


def needed_files(settings: Settings) -> str:
    """The kind of files that ENA must have to serve a run, in words."""
    if settings.wanted == "submitted":
        return "submitted files"
    return "FASTQ" if wants_ena_fastq(settings) else ".sra file"


def from_ena(record: RunRecord, settings: Settings) -> Offer | None:
    """ENA's files, if they settle the matter. Conversion needs NCBI's count of spots."""
    if record.lookup_error:
        return Offer(record=record, problem=record.lookup_error)
    if settings.wanted == "submitted" and record.submitted:
        return Offer(record=record, files=record.submitted, source="ena")
    if wants_ena_fastq(settings) and record.fastq:
        return Offer(record=record, files=record.fastq, source="ena")
    if settings.wanted == "sra" and record.sra:
        return _sra(record, record.sra, "ena", settings)
    return None


def is_doubtful(offer: Offer) -> bool:
    """Whether NCBI has to be asked if ENA's FASTQ has all the reads."""
    is_fastq = bool(offer.files) and offer.files == offer.record.fastq
    return is_fastq and may_lack_a_read(offer.record.about, offer.files)


def with_all_reads(
    offer: Offer, ncbi: RunRecord | None, problem: RunError | None, settings: Settings
) -> Offer:
    """ENA's FASTQ, unless it lacks a read that NCBI has."""
    unheard = ncbi.evidence is None if ncbi else problem and problem.cause in UNANSWERED
    unchecked = () if settings.allow_lite or not unheard else (Flag.READS_UNCHECKED,)
    if not ncbi:
        return replace(offer, flags=unchecked)
    evidence = evidence_of(offer.record, ncbi)
    whole = describe(evidence).whole
    if whole == "ena":
        return replace(offer, files=with_described_roles(offer.files, evidence), flags=unchecked)
    has_better = whole == "bam" or ncbi.sra
    if settings.allow_lite or not (has_better or ncbi.lookup_error):
        return replace(offer, flags=(Flag.READ_MISSING,))
    if not has_better:
        return replace(offer, flags=(Flag.READ_MISSING, Flag.READS_UNCHECKED))
    better = choose(offer.record, ncbi, settings)
    return better if whole == "bam" else replace(better, flags=(Flag.NCBI_FOR_READ,))


def choose(ena: RunRecord | None, ncbi: RunRecord | None, settings: Settings) -> Offer:
    """The best that is left when `from_ena` had nothing. One of the records may be missing."""
    record = ncbi or ena
    assert record is not None
    if ena and ncbi:  # a run is described alike whichever format is asked for
        record = replace(ncbi, about={c: ena.about[c] or ncbi.about[c] for c in ena.about})
    switch: tuple[str, ...] = ()
    # ENA has stopped listing .sra files, so taking them from NCBI is no news.
    if settings.database != "sra" and not (ena and needed_files(settings) == ".sra file"):
        missing = Flag.NCBI_FOR_FASTQ if wants_ena_fastq(settings) else Flag.NCBI_FOR_SUBMITTED
        switch = (missing if ena else Flag.NCBI_FOR_RECORD,)

    needs_bam = ncbi is not None and describe(evidence_of(ena, ncbi)).whole == "bam"
    if settings.wanted == "submitted":
        if ncbi and ncbi.submitted:
            return Offer(record=record, files=ncbi.submitted, source="ncbi", flags=switch)
    elif needs_bam and settings.wanted != "sra":
        return _bam(record, ena)
    elif ncbi and ncbi.sra:
        flags = (*switch, *[Flag.BARCODES_IN_BAM] * needs_bam)
        return _sra(record, ncbi.sra, "ncbi", settings, flags)
    elif ena and ena.sra:
        return _sra(record, ena.sra, "ena", settings)
    elif settings.allow_lite and ((ncbi and ncbi.lite) or not record.lookup_error):
        if ncbi and ncbi.lite:
            return _sra(record, ncbi.lite, "ncbi", settings, (*switch, Flag.LITE))
        if ena and ena.lite:
            return _sra(record, ena.lite, "ena", settings, (Flag.LITE,))
    return Offer(record=record, problem=_problem(record, ena, settings))


def _bam(record: RunRecord, ena: RunRecord | None) -> Offer:
    """Only the submitter's file has the barcodes. ENA may have it where NCBI does not give it."""
    at_ena = [file for file in ena.submitted if file.name.lower().endswith(".bam")] if ena else []
    if not (file := record.bam or (at_ena[0] if len(at_ena) == 1 else None)):
        why = (
            "its cell barcodes are only in the submitter's 10x BAM, which is not one file that is "
            "free to fetch; --format submitted gives what can be had"
        )
        return Offer(record=record, problem=RunError(Cause.NO_FILES, why))
    files = (replace(file, name=f"{record.run}.bam", role="bam"),)
    source = "ncbi" if record.bam else "ena"
    return Offer(record=record, files=files, source=source, convert=True, flags=(Flag.FROM_BAM,))


def _sra(
    record: RunRecord, file: File, source: str, settings: Settings, flags: tuple[str, ...] = ()
) -> Offer:
    # fasterq-dump names its output, and every read in it, after this file.
    files = (replace(file, name=f"{record.run}.sra", role="sra"),)
    convert = settings.wanted != "sra"
    return Offer(record=record, files=files, source=source, convert=convert, flags=flags)


def _problem(record: RunRecord, ena: RunRecord | None, settings: Settings) -> RunError:
    if record.controlled:
        return RunError(Cause.CONTROLLED, "NCBI releases this run only with permission from dbGaP")
    if record.lookup_error:
        return record.lookup_error
    advice = "; ENA has FASTQ for it, which -g without -q delivers" if ena and ena.fastq else ""
    if settings.wanted != "submitted" and (record.lite or (ena and ena.lite)):
        return RunError(
            Cause.LITE_ONLY,
            f"the only .sra file has made-up base qualities; --allow-lite accepts it{advice}",
        )
    if settings.database == "sra":
        what = "submitted files" if settings.wanted == "submitted" else ".sra file"
        message = f"NCBI offers no {what} for it; without -d sra, ENA is asked"
    elif settings.no_sra_fallback:
        message = f"ENA has no {needed_files(settings)} for it, and --no-sra-fallback forbids NCBI"
    else:
        message = f"ENA has no {needed_files(settings)} for it, and NCBI has nothing in its place"
    if ena and ena.submitted and not advice:
        advice = "; ENA has the submitter's files, which --format submitted delivers"
    return RunError(Cause.NO_FILES, message + advice)
