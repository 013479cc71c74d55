"""Which columns of a sample sheet describe the sequencing, and not what was sequenced."""

import re
from collections.abc import Iterable

from adaptiseq_wf.inputs.lists.entries import Level, is_accession, level_of
from adaptiseq_wf.inputs.tables import column_name

_TECHNICAL = re.compile(
    r"\b(unit|lane|run|flow ?cell|fc|fcid|lib|library|read ?group|rg|pu"
    r"|barcode|index|i5|i7|umi|adapt[eo]r|primer|trim|trimming|fastp|cutadapt|extra|param"
    r"|size|byte|[kmg]b|m?base|spot|read|len|length|depth|coverage|fragment|insert|q30|layout"
    r"|platform|instrument|machine|sequencer|sequencing|seq|cent(er|re)|facility|batch|date"
    r"|file|filename|fastq|fq|bam|path|url|ftp|link|md5|md5sum|checksum|hash|version"
    r"|note|comment|remark)s?\b"
)
# These outweigh the words above, as in tumour_size, collection_date and library_strategy.
_BIOLOGICAL = re.compile(
    r"\b(condition|treatment|dose|tissue|genotype|tumou?r|body|litter|age|birth|time ?point"
    r"|time|drug|compound|concentration"
    r"|collection|sampling|harvest|(?<!flow )cell|bio|biological|strategy|selection|source|type"
    r"|(?<!sequencing )rep(licate)?)s?\b"
)


def is_technical(title: str, values: Iterable[str]) -> bool:
    """An unknown title counts as biological, since no list could hold every study's factors."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-z]{2})(?=\d+$)(?<!md)", " ", title)
    words = column_name(spaced).replace("_", " ")
    if re.search(r"\btech(nical|rep)?\b", words):
        return True
    if _TECHNICAL.search(words) and not _BIOLOGICAL.search(words):
        return True
    return all(is_accession(v) and level_of(v) in (Level.RUN, Level.EXPERIMENT) for v in values)
