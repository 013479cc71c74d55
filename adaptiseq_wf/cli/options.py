"""Commands whose options come from the definition of the settings."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from adaptiseq_wf.cli.arguments import closest_command, in_typed_order, is_input
from adaptiseq_wf.cli.full_help import help_all_option, wants_all
from adaptiseq_wf.inputs.config import Setting, describe, load_settings
from adaptiseq_wf.model.settings import (
    ARCHIVES,
    CONTROLLER,
    REPORTING,
    SPEED,
    TRANSPORT,
    WHAT,
    WHERE,
)

_SETTINGS = {setting.name: setting for setting in describe()}
_METAVARS = {int: "N", float: "X", str: "TEXT", tuple: "ID|FILE"}
_GENERAL = {"--config", "--help", "--help-all"}
_COMMON, _OWN = "Common options", "Options"
_WIDEST_FLAG = 20  # A longer one gets its own line, which leaves the descriptions more room.
_SECTIONS = (WHAT, WHERE, REPORTING, "General", SPEED, TRANSPORT, CONTROLLER, ARCHIVES)


class SettingsCommand(click.Command):
    """Its function gets `settings`, made of flags, variables and --config, and its own options.

    `takes` names the settings, or whole groups of them, that the command has flags for.
    If it has `common` ones, --help shows only those, and --help-all adds the rest.
    One that takes `input` also takes accessions and lists without -i.
    """

    allow_extra_args = True  # so that we can say more about them than click does

    def __init__(
        self,
        *args: Any,
        takes: Collection[str],
        examples: Sequence[tuple[str, str]],
        common: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.examples, self.common = examples, common
        self.params += [
            _option(setting)
            for setting in _SETTINGS.values()
            if setting.name in takes or setting.group in takes
        ]
        self.params.append(
            click.Option(
                ["--config"],
                type=click.Path(dir_okay=False, path_type=Path),
                help="A YAML file of settings. Flags win over ASEQ_ variables, and those over it.",
            )
        )
        self.params.append(help_all_option())
        if any(param.name == "input" for param in self.params):
            kind = _type(_SETTINGS["input"])
            self.params.append(
                click.Argument(["words"], nargs=-1, type=kind, metavar="[ID|FILE]...")
            )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        # Click would read -output as -o utput.
        flags = {flag for param in self.params for flag in param.opts}
        for arg in args:
            if arg.startswith("-") and f"-{arg}" in flags:
                raise click.NoSuchOption(arg, possibilities=[f"-{arg}"], ctx=ctx)
        # Click would also read -o -g as a folder called -g.
        options = [param for param in self.params if isinstance(param, click.Option)]
        valued = {flag for option in options if not option.is_flag for flag in option.opts}
        for arg, following in pairwise(args):
            if arg in valued and following in flags:
                ctx.fail(f"{arg} needs a value, but the option {following} comes next.")
        try:
            extra = super().parse_args(ctx, args.copy())
        except click.NoSuchOption as error:
            if any(error.option_name in (s.flag, s.short) for s in _SETTINGS.values()):
                ctx.fail(f"{error.option_name} is an option of fetch, but not of {self.name}.")
            raise
        words = ctx.params.pop("words", ())
        for word in (*extra, *words):
            if hint := self._why_unexpected(ctx, word):
                ctx.fail(f"Unexpected argument {word!r}. {hint}")
        if words:
            ctx.params["input"] = in_typed_order(ctx.params["input"], words, args)
        return extra

    def _why_unexpected(self, ctx: click.Context, word: str) -> str | None:
        root = ctx.find_root()
        commands = root.command.list_commands(ctx) if isinstance(root.command, click.Group) else []
        if word in commands:
            return "A command comes before its options and accessions."
        if "input" not in ctx.params:
            return f"As in: {root.info_name} {self.examples[0][0]}"
        if is_input(word):
            return None
        hint = "It is neither an accession nor a file here."
        if "output" in ctx.params and ctx.params["output"] is None:
            hint += " The output folder needs -o."
        if close := closest_command(word, commands):
            hint += f" If you mean the command {close}, put it first."
        return hint

    def invoke(self, ctx: click.Context) -> Any:
        flags = {name: ctx.params.pop(name) for name in _SETTINGS if name in ctx.params}
        given = {name: value for name, value in flags.items() if value not in (None, ())}
        ctx.params["settings"] = load_settings(given, ctx.params.pop("config"))
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_first(ctx, formatter)
        self.format_rest(ctx, formatter)

    def format_first(
        self, ctx: click.Context, formatter: click.HelpFormatter, most_examples: int | None = None
    ) -> None:
        self._format_sections(ctx, formatter, (_OWN, _COMMON))
        with formatter.section("Examples"):
            for arguments, purpose in self.examples[:most_examples]:
                formatter.write_text(f"# {purpose}")
                formatter.write(f"  {ctx.find_root().info_name} {arguments}\n")

    def format_rest(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if wants_all(ctx) or not self.common:
            self._format_sections(ctx, formatter, _SECTIONS)
        else:
            formatter.write_paragraph()
            formatter.write_text("--help-all shows every option.")

    def _format_sections(
        self, ctx: click.Context, formatter: click.HelpFormatter, titles: Sequence[str]
    ) -> None:
        params = {one.name: one for one in self.get_params(ctx) if isinstance(one, click.Option)}
        sections = {_COMMON: [params.pop(name) for name in self.common]}
        for name, param in params.items():
            general = not _GENERAL.isdisjoint(param.opts)
            title = _SETTINGS[name].group if name in _SETTINGS else "General" if general else _OWN
            sections.setdefault(title, []).append(param)
        for title in filter(sections.get, titles):
            with formatter.section(title):
                records = (param.get_help_record(ctx) for param in sections[title])
                formatter.write_dl(list(filter(None, records)), col_max=_WIDEST_FLAG)


def not_a_dash(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """The callback of a path that is written to, and is no setting."""
    if path == Path("-"):
        raise click.BadParameter("- does not stand for standard output here; give a name.")
    return path


def _option(setting: Setting) -> click.Option:
    """An option that is None unless given, so that variables and the config file can set it."""
    flag = f"{setting.flag}/--no-{setting.flag[2:]}" if setting.negatable else setting.flag
    names = [setting.name, flag, *filter(None, [setting.short])]
    if setting.type is bool:
        text = f"{setting.description}{' Default: on.' if setting.default else ''}"
        return click.Option(names, is_flag=True, default=None, help=text)
    shown = f" Default: {setting.default}" if setting.default not in (None, ()) else ""
    metavar = "URL" if setting.name.endswith("_url") else _METAVARS[setting.type]
    return click.Option(
        names,
        type=_type(setting),
        multiple=setting.type is tuple,
        metavar=None if setting.choices else setting.metavar or metavar,
        help=setting.description + shown,
    )


def _type(setting: Setting) -> Any:
    if setting.choices:
        return click.Choice(setting.choices, case_sensitive=False)
    if setting.metavar in ("DIR", "FILE") or setting.name == "input":
        # For the shell's completion. Whoever opens the path says what is wrong with it.
        return click.Path(file_okay=setting.metavar != "DIR", readable=False, allow_dash=True)
    return str  # load_settings converts and checks it, as it does a variable
