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

Every setting can be given in three ways. The first that gives it wins.

| Way | Example |
|---|---|
| A flag | `--max-conns-per-host 4` |
| A variable: `ASEQ_` and the key in capitals | `ASEQ_MAX_CONNS_PER_HOST=4` |
| A key in the YAML file of `--config FILE` | `max_conns_per_host: 4` |

The same keys go in the [workflow's config](snakemake.md), and are the keywords of the
[Python functions](python.md). A number that you give is a hard cap. MB and GB are powers of ten,
and S is seconds. Settings marked † change which bytes are delivered; tuning never does.

`NCBI_API_KEY` raises NCBI's limit from 3 to 10 requests a second. It is read from the environment
only, and is never written anywhere.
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
