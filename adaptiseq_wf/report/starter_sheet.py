"""A project's samples as a sheet that --samples takes, for the user to edit."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from adaptiseq_wf.inputs.tables import NO_VALUE
from adaptiseq_wf.model.accessions import kind_of
from adaptiseq_wf.model.file_names import is_safe_name
from adaptiseq_wf.report.overview import Row, SampleSummary, differing, overview

_LONGEST_TITLE = 60  # characters of a name
_READS_COLUMN = re.compile(r"(fastq|fq|read|r)_?[12]?")  # --samples would look for files in it
_SIGNS = str.maketrans({"+": " plus ", "µ": "u", "μ": "u"})


def starter_sheet(metadata: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """The titles, and a row for each run: a wider accession would undo the user's choice."""
    samples = _samples(metadata)
    described = [one.attributes | {"library_strategy": one.strategy} for one in samples]
    columns = differing(described)
    columns += ["sample_title"] * (len({one.title for one in samples}) > 1)
    rows: list[list[str]] = []
    for name, sample, cells in zip(_names(samples), samples, described, strict=True):
        cells["sample_title"] = sample.title
        # --samples takes the replacement character for a sheet in the wrong encoding.
        own = [cells.get(column, "").replace("\ufffd", "?") for column in columns]
        rows += ([name, run, *own] for run in sample.runs)
    titles = (f"{c}_attribute" if _READS_COLUMN.fullmatch(c) else c for c in columns)
    return ["sample", "accession", *titles], rows


def _samples(metadata: Sequence[Row]) -> list[SampleSummary]:
    """One name would blend a sample's RNA-Seq and ATAC-seq, so each strategy is a sample."""
    by_strategy = defaultdict(list)
    for row in metadata:
        by_strategy[_word(row["library_strategy"]).lower()].append(row)
    samples = [one for rows in by_strategy.values() for one in overview(rows).samples]
    return sorted(samples, key=lambda one: (one.sample, one.strategy))


def _names(samples: Sequence[SampleSummary]) -> list[str]:
    """A sample's title, with its accession after it where the title will not do alone."""
    counts = Counter(one.sample for one in samples)
    titles, ids = [], []
    for one in samples:
        strategy = _word(one.strategy) if counts[one.sample] > 1 else ""
        titles.append(_word(one.title) and _word(f"{one.title[:_LONGEST_TITLE]} {strategy}"))
        ids.append(_word(f"{one.sample.split(';')[0]} {strategy}"))
    taken = Counter(title.lower() for title in titles)
    names = [
        title if _is_usable(title, taken) else id if title in id else f"{title}_{id}"
        for title, id in zip(titles, ids, strict=True)
    ]
    taken = Counter(name.lower() for name in names)
    return [
        name if taken[name.lower()] == 1 else one.runs[0]
        for name, one in zip(names, samples, strict=True)
    ]


def _is_usable(title: str, taken: Counter[str]) -> bool:
    name = title.lower()
    # The merged files of liver are liver_1 and liver_2, so no sample may be called that.
    is_mate = name.endswith(("_1", "_2")) and name[:-2] in taken
    is_misread = name in NO_VALUE or name.isdigit() or kind_of(title.upper()) is not None
    return taken[name] == 1 and is_safe_name(title) and not (is_mate or is_misread)


def _word(text: str) -> str:
    """Only ASCII letters, digits and _, which every pipeline takes in a name."""
    plain = unicodedata.normalize("NFKD", text.translate(_SIGNS)).encode("ascii", "ignore")
    return "_".join(re.findall(r"[A-Za-z0-9]+", plain.decode()))
