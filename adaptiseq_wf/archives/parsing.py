"""Reading what all archives' replies have in common: JSON, XML, numbers, checksums and files."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar
from urllib.parse import quote
from xml.etree import ElementTree

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import holds_reads, roles_by_name
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.net.lookup import Reply, unexpected

T = TypeVar("T")


def read_json(reply: Reply, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply.text, type=shape, strict=False)
    except msgspec.DecodeError:
        raise unexpected(reply) from None


def read_xml(reply: Reply, root_name: str) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(reply.body)
    except (ElementTree.ParseError, LookupError, ValueError):
        raise unexpected(reply) from None
    if root.tag.rpartition("}")[2] != root_name:
        raise unexpected(reply)
    return root


def with_roles_by_name(files: Sequence[File], all_fastq: bool = False) -> tuple[File, ...]:
    roles = roles_by_name((file.name for file in files), all_fastq)
    if len(roles) < len(files):  # one name in two folders: nothing tells which are mates
        roles = {name: "other" if holds_reads(role) else role for name, role in roles.items()}
    return tuple(replace(file, role=roles[file.name]) for file in files)


def number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text.strip()) else 0


def checksum(text: str) -> str:
    text = text.strip().lower()
    return text if re.fullmatch(r"[0-9a-f]{32}", text) else ""


def is_lite(name: str) -> bool:
    return bool(re.search(r"\.(lite|sralite|noqual)(\.\d+)?($|\?)", name))


def uneven_lists(archive: str) -> RunError:
    return RunError(Cause.LOOKUP, f"{archive}'s lists of files, sizes and checksums do not line up")


def linked_file(name: str, links: Iterable[str], size: int, md5: str) -> File | None:
    """A file whose whole URLs the archive gives. None if no link is one that we can fetch."""
    urls = [
        quote(link, safe="%/:?=&+,@~")
        for link in dict.fromkeys(links)
        if re.match(r"https?://[\w.:-]+/", link, re.ASCII)
    ]
    return File(name, "other", urls[0], size, md5, tuple(urls[1:])) if urls else None
