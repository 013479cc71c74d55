"""The doctor command."""

import click

from adaptiseq_wf.cli import signals
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.streams import aligned, answer, answer_json, say
from adaptiseq_wf.model.settings import ARCHIVES, Settings


@click.command(
    "doctor",
    cls=SettingsCommand,
    takes=(ARCHIVES, "ascp", "aspera_key", "json"),
    examples=[("doctor", "On the machine, or the cluster node, that is to download")],
)
def command(settings: Settings) -> int:
    """Show which archives and programs work from this machine.

    What is marked "absent" does not work here, but default settings do without it.
    """
    from adaptiseq_wf.pipeline.doctor import examine

    say("Asking each archive one small question...")
    findings = signals.run(examine(settings))
    ok = all(finding.ok or finding.optional for finding in findings)
    if settings.json:
        answer_json({"findings": findings}, ok=ok)
    else:
        marks = ["ok" if f.ok else "absent" if f.optional else "FAILED" for f in findings]
        rows = [(mark, f.subject, f.detail) for mark, f in zip(marks, findings, strict=True)]
        for mark, line in zip(marks, aligned(rows, indent=""), strict=True):
            answer(line, colour="red" if mark == "FAILED" else None)
    return 0 if ok else 1
