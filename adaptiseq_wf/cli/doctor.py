"""The doctor command."""

from pathlib import Path

import click

from adaptiseq_wf.cli import signals
from adaptiseq_wf.cli.options import SettingsCommand, not_a_dash
from adaptiseq_wf.cli.streams import aligned, answer, answer_json, say
from adaptiseq_wf.model.errors import redact, writing
from adaptiseq_wf.model.settings import ARCHIVES, Settings
from adaptiseq_wf.version import VERSION


@click.command(
    "doctor",
    cls=SettingsCommand,
    takes=(ARCHIVES, "ascp", "aspera_key", "json"),
    common=("ascp", "aspera_key", "json"),
    examples=[
        ("doctor", "On the machine, or the cluster node, that is to download"),
        ("doctor --save doctor.txt", "For a bug report"),
    ],
)
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=not_a_dash,
    help="Write the findings, requests and replies to this file, without secrets.",
)
def command(settings: Settings, save: Path | None) -> int:
    """Show which archives and programs work from this machine.

    What is marked "absent" does not work here, but default settings do without it.
    """
    from adaptiseq_wf.net.lookup import Exchange
    from adaptiseq_wf.net.transcript import transcript
    from adaptiseq_wf.pipeline.doctor import examine

    say("Asking each archive a few small questions...")
    exchanges: list[Exchange] = []
    findings = signals.run(examine(settings, exchanges))
    ok = all(finding.ok or finding.optional for finding in findings)
    marks = ["ok" if f.ok else "absent" if f.optional else "FAILED" for f in findings]
    rows = [(mark, f.subject, f.detail) for mark, f in zip(marks, findings, strict=True)]
    lines = aligned(rows, indent="")
    if not settings.json:
        for mark, line in zip(marks, lines, strict=True):
            answer(line, colour="red" if mark == "FAILED" else None)
    if save:
        text = "\n".join([f"adaptiseq-wf {VERSION}", *map(redact, lines), "", ""])
        with writing(save):
            save.write_text(text + transcript(exchanges, settings.ncbi_email), "utf-8")
    if settings.json:
        answer_json({"findings": findings}, ok=ok)
    elif ok:
        rest = '; what is "absent" is optional' if "absent" in marks else ""
        say(f"Everything that default settings need works{rest}.", colour="green")
    else:
        failed = f"{marks.count('FAILED')} of {len(marks)} checks failed."
        say(f"{failed} For a bug report, send the file that --save writes.", colour="red")
    return 0 if ok else 1
