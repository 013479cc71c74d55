"""An output is the files of one run or merge group, in one form. It is computed, not stored."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.disk import DISTRUSTED, FileStat

Files = tuple[tuple[str, str], ...]  # the name and the content key of each


class Output(Struct, frozen=True, gc=False):
    id: str  # of the run or the merge group
    kind: Literal["download", "convert", "head", "merge"]
    key: str  # names the content
    run: Run | None = None
    files: Files = ()  # Only a download's files are known before it is made.
    source: "Output | None" = None  # the .sra that it is made of
    alternative: "Output | None" = None  # the same run from the other archive
    needs_md5: bool = False  # Files that came under -k will not do.

    def related(self) -> Iterator["Output"]:
        """This output, its source, and the same of its alternative."""
        yield self
        for other in filter(None, (self.source, self.alternative)):
            yield from other.related()


def output_of(run: Run, *, needs_md5: bool = False) -> Output:
    """What is to be delivered for `run`."""
    id, source = run.accession, None
    if run.convert or not run.first_reads:
        whole = run.whole
        files = tuple((file.name, keys.file_key(run, file)) for file in run.files)
        source = Output(
            id, "download", keys.download_key(whole), whole, files, None, None, needs_md5
        )
        if not run.convert:
            return source
    kind: Literal["head", "convert"] = "head" if run.first_reads else "convert"
    return Output(id, kind, keys.conversion_key(run), run, (), source, None, needs_md5)


def merge_output(group: str, parts: Sequence[Delivery]) -> Output:
    return Output(group, "merge", keys.merge_key(group, parts))


class VerifiedFile(
    Struct, frozen=True, omit_defaults=True, tag="known", rename={"file_stat": "stamp"}, gc=False
):
    """A data file that was checked."""

    name: str
    key: str
    owner: str  # the run or merge group
    md5: str  # what its bytes should hash to; `checks` says whether they were seen to
    checks: tuple[str, ...]
    file_stat: FileStat = DISTRUSTED  # The folder sets it when it records the file.
    link: str = ""  # the target, if it is a symbolic link of our making
    copied: bool = False  # from a cache, by a workflow, in place of a link
    found_md5: str = ""  # what its bytes hashed to afterwards, if it came under -k
