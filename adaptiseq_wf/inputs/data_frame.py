"""A pandas DataFrame as a sample sheet. It is saved and read as a file, so the same rules hold."""

import csv
import hashlib
import io
import os
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError, writing
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import one_line


def is_data_frame(value: object) -> bool:
    """A caller who has a DataFrame has imported pandas, so we never need to."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def request_with_frame(inputs: Sequence[str], settings: Settings, frame: Any) -> Request:
    """The request, with `frame` in the place of the sheet that `settings` may name."""
    data = _text(frame).encode()
    # A folder forgets what a sheet of the same name said before. The digest keeps the samples of
    # one frame when another is fetched into the same folder.
    name = f"DataFrame {hashlib.sha256(data).hexdigest()[:8]}"
    with TemporaryDirectory() as folder:
        path = Path(os.path.realpath(folder), "samples.tsv")
        with writing(path):
            path.write_bytes(data)
        try:
            request = whole_request(inputs, replace(settings, samples=str(path)))
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
    return replace(
        request,
        lists=tuple(one for one in request.lists if one != path),
        samples=tuple(replace(sample, sheet=name) for sample in request.samples),
        malformed=tuple(
            replace(one, message=one.message.replace(str(path), name)) for one in request.malformed
        ),
    )


def _text(frame: Any) -> str:
    """An index counts as columns if it has names, as after set_index("sample")."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_cell, frame.columns))
    rows = frame.astype(object).where(frame.notna(), "").itertuples(index=False, name=None)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_cell, value))
    if isinstance(value, datetime):  # pandas holds a date as its midnight.
        return str(value).removesuffix(" 00:00:00")
    # One gap makes pandas hold a column of whole numbers as floats.
    return one_line(str(value).removesuffix(".0") if isinstance(value, float) else str(value))
