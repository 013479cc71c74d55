"""docs/reference/settings.md is made from the settings. Run this file to write it again."""

from collections import defaultdict
from pathlib import Path

from adaptiseq_wf.inputs.config import describe
from adaptiseq_wf.version import VERSION

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/settings.md"
REMEDY = "python tests/cli/test_settings_page.py"

INTRODUCTION = f"""\
<!-- Made from adaptiseq_wf/model/settings.py by `{REMEDY}`. Do not edit. -->
# Settings

A setting can be a flag (`--max-conns-per-host 4`), a variable (`ASEQ_MAX_CONNS_PER_HOST=4`) or a
key in the YAML file of `--config FILE` (`max_conns_per_host: 4`). The flag wins over the variable,
and that over the file. [Snakemake](snakemake.md), [Nextflow](nextflow.md) and [Python](python.md)
take the same keys.

Only settings marked † change the files that you get. A number that you give is a hard cap. MB and
GB are powers of ten, and S is seconds. Paths start from the working folder, and `~` is your home.
An empty value counts as not set. A value is read as its setting's type, so `output: 010` is the
folder `010`.

Misspelt keys or variables and bad values are refused. So are settings that contradict each other,
such as `-e` with `--format sra`, `-p` without `--engine classic`, or `-d sra` with
`--format submitted`. But `-g` as a flag simply wins over a `format` in the file.

The variable `NCBI_API_KEY` raises NCBI's limit from 3 to 10 look-ups a second. It is never written
anywhere.
"""


def row(setting):
    value = " ".join(filter(None, [setting.flag, setting.metavar]))
    flags = [setting.short, value, f"--no-{setting.flag[2:]}" * setting.negatable]
    meaning = setting.description
    if setting.choices:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in setting.choices)}."
    meaning += "".join(f" Also `{variable}`." for variable in setting.variables[1:])
    default = str(setting.default).replace(VERSION, "VERSION")
    cells = [
        f"`{setting.name}`{' †' * setting.content}",
        ", ".join(f"`{flag}`" for flag in flags if flag),
        meaning,
        {"None": "", "()": "", "True": "`true`", "False": "`false`"}.get(default, f"`{default}`"),
    ]
    return f"| {' | '.join(cells)} |\n"


def page():
    groups = defaultdict(str)
    for setting in describe():
        groups[setting.group] += row(setting)
    head = "| Key | Flag | Meaning | Default |\n|---|---|---|---|\n"
    return INTRODUCTION + "".join(f"\n## {name}\n\n{head}{rows}" for name, rows in groups.items())


def test_the_page_is_up_to_date():
    assert PAGE.read_text("utf-8") == page(), f"docs/reference/settings.md is stale; run: {REMEDY}"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
