"""The commands that look after a shared cache."""

from pathlib import Path

import click

from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.streams import aligned, answer, answer_json
from adaptiseq_wf.model.amounts import BYTES, SECONDS, amount
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.report.quantities import counted, size_text
from adaptiseq_wf.store.prune import cache_info, cache_prune


def _amount(text: str | None, units: dict[str, int], option: str, examples: str) -> int | None:
    if text is None:
        return None
    if text == "0":
        return 0
    if (found := amount(text, units)) is None:
        raise click.UsageError(
            f"{option} takes a number and a unit, as in {examples}, not {text!r}."
        )
    return found


def _folder(settings: Settings) -> Path:
    if not settings.cache:
        raise click.UsageError("Name the cache with --cache DIR or ASEQ_CACHE.")
    return Path(settings.cache)


def _holding(files: int, size: int) -> str:
    return f"{counted(files, 'file')}, {size_text(size)}"


@click.group("cache", invoke_without_command=True, subcommand_metavar="COMMAND [ARGS]...")
@click.pass_context
def command(ctx: click.Context) -> None:
    """Inspect or prune a shared cache; safe while jobs use it."""
    if ctx.invoked_subcommand is None:
        ctx.fail("Say what to do: cache info, or cache prune.")


@command.command(
    cls=SettingsCommand,
    takes=("cache", "json"),
    examples=[("cache info --cache /data/cache", "What it holds, and how much of that is in use")],
)
def info(settings: Settings) -> None:
    """Show what the cache holds."""
    cache = cache_info(_folder(settings))
    if settings.json:
        answer_json(cache)
        return
    rows = [
        ("Verified", _holding(cache.files, cache.size)),
        ("Linked by projects", _holding(cache.linked_files, cache.linked_size)),
        ("Partial", _holding(cache.partial_files, cache.partial_size)),
        ("Free space", size_text(cache.free)),
        ("Format", f"version {cache.version}, with {cache.locks} locks"),
    ]
    answer(cache.path, *aligned(rows))


@command.command(
    cls=SettingsCommand,
    takes=("cache", "json", "dry_run"),
    examples=[
        ("cache prune --cache /data/cache --older-than 90d --dry-run", "See what would go"),
        ("cache prune --cache /data/cache --max-size 2TB", "Remove the least recently used"),
    ],
)
@click.option("--older-than", metavar="AGE", help="Remove files not used for this long: 12h, 90d.")
@click.option(
    "--max-size", metavar="SIZE", help="Shrink to this size, oldest use first: 500GB, 2TB."
)
@click.option("--linked", is_flag=True, help="Also remove files that a project still links to.")
def prune(settings: Settings, older_than: str | None, max_size: str | None, linked: bool) -> None:
    """Remove files by age or size, but none that a project links to."""
    if older_than is None and max_size is None:
        raise click.UsageError("Say what to remove, with --older-than or --max-size.")
    pruned = cache_prune(
        _folder(settings),
        older_than=_amount(older_than, SECONDS, "--older-than", "12h, 90d or 4w"),
        max_size=_amount(max_size, BYTES, "--max-size", "500GB or 2TB"),
        linked=linked,
        dry_run=settings.dry_run,
    )
    if settings.json:
        answer_json(pruned)
        return
    verb = "Would remove" if pruned.dry_run else "Removed"
    answer(
        f"{verb} {_holding(len(pruned.removed), pruned.freed)}, leaving {size_text(pruned.size)}"
    )
    if pruned.removed:
        answer(f"  {first_few(pruned.removed, 10)}")
    if pruned.kept_linked:
        answer(f"Kept {counted(pruned.kept_linked, 'file')} that projects link to; see --linked")
    if pruned.kept_busy:
        answer(f"Kept {counted(pruned.kept_busy, 'file')} that jobs are working on")
