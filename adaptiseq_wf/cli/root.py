"""The table of commands. Each is imported only when it is used; fetch is the default."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

import click

from adaptiseq_wf.cli.full_help import help_all_option, wants_all
from adaptiseq_wf.version import VERSION

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

PROGRAM = "adaptiseq-wf"
_COMMANDS = {
    "fetch": "fetch:fetch",
    "show": "show:command",
    "resolve": "fetch:resolve",
    "download": "fetch:download",
    "convert": "fetch:convert",
    "merge": "fetch:merge",
    "samplesheet": "samplesheet:command",
    "status": "folder:status",
    "verify": "folder:verify",
    "cite": "folder:cite",
    "cache": "cache:command",
    "doctor": "doctor:command",
    "init": "init:command",
    "demo": "demo:command",
    "workflow": "workflow:command",
    "nextflow": "nextflow:command",
}
_HIDDEN = ("workflow", "nextflow")  # only our rules and modules call these
_OWN_OPTIONS = ("-h", "--help", "--help-all", "--version")


def _load(name: str) -> click.Command:
    module, _, attribute = _COMMANDS[name].partition(":")
    command: click.Command = getattr(import_module(f"adaptiseq_wf.cli.{module}"), attribute)
    return command


def _is_for_fetch(word: str) -> bool:
    """Whether a line that begins with this word leaves out the default command."""
    if word in _COMMANDS or word in _OWN_OPTIONS:
        return False
    from adaptiseq_wf.cli.arguments import is_input

    return word.startswith("-") or is_input(word)


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _COMMANDS if name not in _HIDDEN]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and _is_for_fetch(args[0]):
            args = ["fetch", *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            from adaptiseq_wf.cli.arguments import closest_command

            is_path = "." in args[0] or "/" in args[0]
            if is_path and not os.path.lexists(args[0]):
                ctx.fail(f"There is no file {args[0]!r}.")
            close = closest_command(args[0], self.list_commands(ctx))
            hint = f"Did you mean {close}?" if close else "Nor is it an accession, or a file here."
            ctx.fail(f"No such command {args[0]!r}. {hint}")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        items = super().shell_complete(ctx, incomplete)
        if incomplete.startswith("-"):
            items += _load("fetch").shell_complete(click.Context(_load("fetch")), incomplete)
        return list({item.value: item for item in items}.values())

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from adaptiseq_wf.cli.fetch import fetch

        fetch.format_first(ctx, formatter, most_examples=None if wants_all(ctx) else 2)
        self.format_commands(ctx, formatter)
        fetch.format_rest(ctx, formatter)


@click.group(
    cls=_Root,
    invoke_without_command=True,
    options_metavar="[COMMAND]",
    subcommand_metavar="[OPTIONS] [ID|FILE]...",
    params=[help_all_option()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name=PROGRAM, message="%(prog)s %(version)s")
@click.pass_context
def root(ctx: click.Context) -> None:
    """Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA.
    With no command it runs fetch. Each has its own --help; see also --version.
    """
    if ctx.invoked_subcommand is None:
        ctx.fail(f"Give something to fetch, as in: {PROGRAM} SRR7706354 -g -o reads")
