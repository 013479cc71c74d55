"""What a request to an archive is made of: its address, and its share of the accessions."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote


def chunks(items: Sequence[str], most: int) -> Iterator[Sequence[str]]:
    """As few pieces as `most` allows, of even length."""
    count = -(-len(items) // most)
    for index in range(count):
        yield items[index * len(items) // count : (index + 1) * len(items) // count]


def address(base: str, path: str) -> str:
    return f"{base.rstrip('/')}/{quote(path.lstrip('/'))}"


def site_of(url: str, path: str) -> str:
    """The site that serves `url` at `path`. A mirror has the site's other services beside it."""
    return url.rstrip("/").removesuffix(path)
