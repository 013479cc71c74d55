"""The pipeline that a samplesheet is for, and what each of its columns is to hold."""

import json
import re
from pathlib import Path

from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.platforms import platform_name
from adaptiseq_wf.report.pipelines import BUILT_IN, Pipeline
from adaptiseq_wf.report.sheet_schema import Json, SheetSchema, checked_schema

# These patterns match a title in lower case without punctuation. An earlier one is preferred.
_SAMPLE = ("sample", "sample(id|name)", "id", "name", "alias")
_READS = "(short|illumina|sr)?(fastq|fq|reads?|mate|file(name)?|input)*"
_FIRST = (f"{_READS}(r?1|forward|fwd|left){_READS}", _READS)
_SECOND = (f"{_READS}(r?2|reverse|rev|right){_READS}",)
_LONG = ("(long|lr)(fastq|fq|reads?)+1?", "(fastq|reads)?(nanopore|ont)(fastq|reads)?")
_BARCODE = ("(fastq|fq|reads?)barcodes?|barcodes?(fastq|fq|reads?)",)
_PLATFORM = ("(instrument|shortreads?|sequencing|seq)?platform",)
_LONG_PLATFORM = ("(longreads?|lr)platform",)
_ROW_IDS = ("run", "runaccession", "runid", "lane")
_GROUPS = ("patient", "group")


class Target:
    """Each attribute that names a column is empty if the pipeline has no such column."""

    def __init__(self, name: str, schema: SheetSchema, usage: Pipeline, document: Json | None):
        self.name, self.schema = name, schema
        self.document = document  # None for a built-in name
        usual = usage.header.split(",")
        self.first, self.second = self._file_column(_FIRST), self._file_column(_SECOND)
        self.long, self.barcode = self._file_column(_LONG), self._file_column(_BARCODE)
        if not (self.first or self.long):  # The title says nothing, but the pattern may.
            self.first = next(filter(self._asks_for_fastq, schema.columns), "")
            if (mate := self.first.replace("1", "2")) != self.first and mate in schema.columns:
                self.second = mate
        self.sample = self._column(_SAMPLE) or next(filter(self._is_id, schema.columns), "")
        self.sample = self.sample or self._column(_GROUPS)
        self.platform, self.long_platform = self._column(_PLATFORM), self._column(_LONG_PLATFORM)
        # A run column with a default is a sequencing batch, as in ampliseq, and is the user's.
        self.row_ids = [
            title
            for title in schema.columns
            if squashed(title) in _ROW_IDS and title not in schema.defaults
            if schema.accepts(title, "SRR1") or schema.accepts(title, "1")
        ]
        self.files = [one for one in (self.first, self.second, self.long, self.barcode) if one]
        self.defaults = SheetSchema(usage.schema()).defaults | schema.defaults
        always = {*usual, *schema.required, *schema.defaults, *self.row_ids}
        always |= {self.sample, self.first or self.long, self.second}
        self.header = [title for title in schema.columns if title in always]
        # In a pipeline that we do not know, a group may be a condition, which the user must give.
        self.groups = [title for title in self.header if title in _GROUPS and title in usual]
        # These values assume least about the design.
        for title in self.header:
            guess = {"strandedness": "auto", "replicate": "1"}.get(squashed(title))
            if guess and schema.accepts(title, guess):
                self.defaults.setdefault(title, guess)

        self.single_cell = usage.single_cell or bool(
            self.barcode or self._column(("expectedcells",))
        )
        self.layouts = "paired" if self.second in schema.required else usage.layouts
        self.long_reads = usage.long_reads and not self.single_cell
        self.one_row = [self.sample] in schema.unique_columns()

    def __str__(self) -> str:
        return self.name

    def spelling(self, column: str, platform: str) -> str:
        """The platform as that column takes it, or "" if it does not."""
        choices = {platform_name(choice): choice for choice in self.schema.choices(column)}
        cell = choices.get(platform, platform)
        return cell if cell and self.schema.accepts(column, cell) else ""

    def _column(self, patterns: tuple[str, ...], among: list[str] | None = None) -> str:
        titles = self.schema.columns if among is None else among
        return next((t for p in patterns for t in titles if re.fullmatch(p, squashed(t))), "")

    def _file_column(self, patterns: tuple[str, ...]) -> str:
        names = ("/a/b_R1_001.fastq.gz", "/a/b_R2_001.fastq.gz", "/a/b.fq.gz", "/a/b.fastq")
        schema = self.schema
        return self._column(
            patterns, [t for t in schema.columns if any(schema.accepts(t, n) for n in names)]
        )

    def _asks_for_fastq(self, title: str) -> bool:
        accepts = self.schema.accepts
        return accepts(title, "/a/b.fastq.gz") and not accepts(title, "/a/b.txt")

    def _is_id(self, title: str) -> bool:
        return self.schema.columns[title].get("meta") in (["id"], "id", ["sample"])


def squashed(title: str) -> str:
    """What the titles `GenomeSize` and `genome size` have in common."""
    return column_name(title).replace("_", "")


def built_in(name: str) -> Target:
    return Target(name, SheetSchema(BUILT_IN[name].schema()), BUILT_IN[name], None)


def from_schema(document: Json) -> Target:
    """If the schema is that of a pipeline that we know, what no schema says still applies."""
    schema = checked_schema(document)
    about = f"{document.get('$id')} {document.get('title')}"
    name = found[1] if (found := re.search(r"nf-core/([\w-]+)", about)) else "the pipeline"
    target = Target(name, schema, BUILT_IN.get(name, Pipeline()), document)
    if not (target.first or target.long):
        raise ValueError(f"none of its columns takes FASTQ: {', '.join(schema.columns)}")
    return target


def target_for(given: str) -> Target:
    """`given` is a name or the path of a schema. A Nextflow task gets the schema's text."""
    if given.lower() in BUILT_IN:
        return built_in(given.lower())
    is_text = given.startswith("{")
    try:
        return from_schema(json.loads(given if is_text else Path(given).expanduser().read_bytes()))
    except OSError as error:
        raise InputError(
            f"--for takes the path of a pipeline's schema_input.json, or one of "
            f"{', '.join(map(repr, BUILT_IN))}; {given}: {error.strerror}"
        ) from None
    except ValueError as error:
        what = "the file" if is_text else given
        raise InputError(f"{what} cannot serve as a samplesheet's schema: {error}") from None
