"""Commands whose options come from the definition of the settings."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click

from adaptiseq_wf.inputs.config import Setting, describe, load_settings

_SETTINGS = {setting.name: setting for setting in describe()}
_METAVARS = {int: "N", float: "X", str: "TEXT", tuple: "ID|FILE"}


class SettingsCommand(click.Command):
    """Its function gets `settings`, made of flags, variables and --config, and its own options.

    `takes` names the settings, or whole groups of them, that the command has flags for.
    """

    allow_extra_args = True  # so that we can say more about them than click does

    def __init__(
        self,
        *args: Any,
        takes: Collection[str],
        examples: Sequence[tuple[str, str]],
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.examples = examples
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

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        # Click would read -output as -o utput.
        flags = {flag for param in self.params for flag in param.opts}
        for arg in args:
            if arg.startswith("-") and f"-{arg}" in flags:
                raise click.NoSuchOption(arg, possibilities=[f"-{arg}"], ctx=ctx)
        try:
            extra = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if any(error.option_name in (s.flag, s.short) for s in _SETTINGS.values()):
                ctx.fail(f"{error.option_name} is an option of fetch, but not of {self.name}.")
            raise
        if extra:
            ctx.fail(f"Unexpected argument {extra[0]!r}. {self._hint(ctx, extra[0])}")
        return extra

    def _hint(self, ctx: click.Context, argument: str) -> str:
        root = ctx.find_root().command
        if isinstance(root, click.Group) and argument in root.list_commands(ctx):
            return "A command comes before its options."
        if "input" in ctx.params:
            return "Each accession or list needs its own -i, and the folder needs -o."
        return f"As in: {ctx.find_root().info_name} {self.examples[0][0]}"

    def invoke(self, ctx: click.Context) -> Any:
        flags = {name: ctx.params.pop(name) for name in _SETTINGS if name in ctx.params}
        given = {name: value for name, value in flags.items() if value not in (None, ())}
        ctx.params["settings"] = load_settings(given, ctx.params.pop("config"))
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = defaultdict(list)
        for param in self.get_params(ctx):
            setting = _SETTINGS.get(param.name or "")
            general = "--config" in param.opts or "--help" in param.opts
            group = setting.group if setting else "General" if general else "Options"
            if record := param.get_help_record(ctx):
                groups[group].append(record)
        for group, records in groups.items():
            with formatter.section(group):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for arguments, purpose in self.examples:
                formatter.write_text(f"# {purpose}")
                formatter.write(f"  {ctx.find_root().info_name} {arguments}\n")


def _option(setting: Setting) -> click.Option:
    """An option that is None unless given, so that variables and the file can speak."""
    flag = f"{setting.flag}/--no-{setting.flag[2:]}" if setting.negatable else setting.flag
    names = [setting.name, flag, *filter(None, [setting.short])]
    if setting.type is bool:
        text = f"{setting.description}{' Default: on.' if setting.default else ''}"
        return click.Option(names, is_flag=True, default=None, help=text)
    shown = f" Default: {setting.default}" if setting.default not in (None, ()) else ""
    return click.Option(
        names,
        type=_type(setting),
        multiple=setting.type is tuple,
        metavar=None if setting.choices else setting.metavar or _METAVARS[setting.type],
        help=setting.description + shown,
    )


def _type(setting: Setting) -> Any:
    if setting.choices:
        return click.Choice(setting.choices, case_sensitive=False)
    if setting.metavar in ("DIR", "FILE") or setting.name == "input":
        # For the shell's completion. Whoever opens the path says what is wrong with it.
        return click.Path(file_okay=setting.metavar != "DIR", readable=False, allow_dash=True)
    return str  # load_settings converts and checks it, as it does a variable
