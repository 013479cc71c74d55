"""Keeps runs from the user's work while only NCBI, which could not be asked, can vouch for them."""

from collections.abc import Iterable

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Failure, Result

_OR_ELSE = "--allow-lite takes ENA's FASTQ as it is"


def unchecked_reads(runs: Iterable[Run]) -> list[Failure]:
    """A failure for each run that may lack its barcode, or have it in the wrong file."""
    why = f"NCBI did not say whether ENA's FASTQ has all its reads; {_OR_ELSE}"
    return [
        Failure(r.accession, Cause.LOOKUP, why) for r in runs if Flag.READS_UNCHECKED in r.flags
    ]


def as_final(result: Result) -> Result:
    """For a job that its engine never repeats once it has succeeded, so no next start asks NCBI."""
    why = f"ENA's FASTQ has made-up qualities, and NCBI did not answer; {_OR_ELSE}"
    ids = {one.id for one in result.delivered if Flag.QUALITIES_UNCHECKED in one.flags}
    return replace(
        result,
        delivered=[one for one in result.delivered if one.id not in ids],
        failed=[*result.failed, *(Failure(id, Cause.LOOKUP, why) for id in sorted(ids))],
    )
