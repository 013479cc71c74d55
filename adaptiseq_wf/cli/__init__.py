"""The adaptiseq-wf command: the only code that prints."""

import gc
from collections.abc import Sequence

import click

from adaptiseq_wf.cli import signals
from adaptiseq_wf.cli.root import PROGRAM, root
from adaptiseq_wf.cli.streams import say
from adaptiseq_wf.model.errors import AdaptiseqError, InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. After a signal the process ends here."""
    # Imports make many objects and no garbage; collecting among them only slows the start.
    gc.set_threshold(50_000)
    try:
        status = signals.interruptible(lambda: root.main(argv, PROGRAM, standalone_mode=False))
        return int(status or 0)
    except click.ClickException as error:
        _complain(error.format_message())
        if isinstance(error, click.UsageError):
            say(f"See `{error.ctx.command_path if error.ctx else PROGRAM} --help`.")
        return error.exit_code
    except (AdaptiseqError, OSError) as error:
        _complain(str(error))
        return 2 if isinstance(error, InputError) else 1
    except Exception:
        import traceback

        # Python's own traceback would show any password that a library put in its message.
        _complain(f"a fault in {PROGRAM} itself; please report it\n{traceback.format_exc()}")
        return 1
    finally:
        gc.freeze()  # spares the interpreter its last collections


def _complain(message: str) -> None:
    first, *rest = message.rstrip().split("\n")
    say(f"Error: {first}", colour="red")
    say(*rest)
