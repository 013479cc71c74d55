"""A user's file as bytes or text, within a limit on its size."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from adaptiseq_wf.model.errors import InputError


def expand_home(path: str | Path) -> str:
    """Path.expanduser would raise for a name such as ~reads, which is no user's."""
    return os.path.expanduser(path)  # noqa: PTH111


def read_bytes(path: Path, limit: int) -> bytes:
    with opened(path, limit) as stream:
        return read_stream(stream, str(path), limit)


@contextmanager
def opened(path: Path, limit: int) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > limit:
                raise too_large(str(path), limit)
            yield stream
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def read_stream(stream: BinaryIO, name: str, limit: int) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(1 << 20):
        data.write(chunk)
        if data.tell() > limit:
            raise too_large(name, limit)
    return data.getvalue()


def decode(data: bytes, name: str) -> str:
    """Text with \\n line ends. Bytes that are not Unicode become U+FFFD."""
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
    require_text(text, name)
    return text


def require_text(text: str, name: str) -> None:
    if "\0" in text:
        raise InputError(f"{name} is not text; unpack it, or save it as .txt, .csv or .xlsx")


def too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name} is larger than the limit of {limit // 10**6} MB")
