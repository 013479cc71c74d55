"""--help-all, which adds the options that --help leaves out."""

import click

_ASKED = "adaptiseq_wf.help_all"


def help_all_option() -> click.Option:
    return click.Option(
        ["--help-all"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_show,
        help="Show every option and exit.",
    )


def wants_all(ctx: click.Context) -> bool:
    return _ASKED in ctx.meta


def _show(ctx: click.Context, param: click.Parameter, is_given: bool) -> None:
    if is_given and not ctx.resilient_parsing:
        ctx.meta[_ASKED] = True
        click.echo(ctx.get_help())
        ctx.exit()
