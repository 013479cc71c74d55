"""adaptiseq_wf/model/options.py is made from the settings. Run this file to write it again."""

import json
import textwrap
from pathlib import Path

from adaptiseq_wf.inputs.config import describe
from adaptiseq_wf.inputs.keywords import with_keywords

MODULE = Path(__file__).resolve().parents[2] / "adaptiseq_wf/model/options.py"
REMEDY = "python tests/model/test_options.py"

HEAD = f'''\
# Made from settings.py by `{REMEDY}`. Do not edit.
"""The keywords of the Python API, for editors and type checkers."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypedDict


class DataFrame(Protocol):
    """Stands for pandas.DataFrame, since pandas is optional."""

    @property
    def itertuples(self) -> Any: ...


class Options(TypedDict, total=False):
    """None leaves an option unset."""

    config: str | PathLike[str] | None
    """A YAML file of settings."""
'''


def annotation(setting):
    if setting.choices:
        return f"Literal{json.dumps(setting.choices)}"
    if setting.metavar in ("DIR", "FILE"):
        return "str | PathLike[str]" + " | DataFrame" * (setting.name == "samples")
    return "str | Sequence[str]" if setting.type is tuple else setting.type.__name__


def entry(setting):
    lines = textwrap.wrap(with_keywords(setting.description), 90)
    meaning = "\n    ".join(lines)
    return f'    {setting.name}: {annotation(setting)} | None\n    """{meaning}"""\n'


def module():
    return HEAD + "".join(entry(setting) for setting in describe() if setting.name != "input")


def test_the_typed_options_are_up_to_date():
    assert MODULE.read_text("utf-8") == module(), f"model/options.py is stale; run: {REMEDY}"


if __name__ == "__main__":
    MODULE.write_text(module(), "utf-8")
