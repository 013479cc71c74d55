"""Messages name the command's flags. A caller in Python needs the keywords instead."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from adaptiseq_wf.inputs.config import describe
from adaptiseq_wf.model.errors import AdaptiseqError

# Quoted text is the user's own value or a whole command, so a flag inside it stays.
_FLAG = re.compile(
    r"""(?<!\w)(?P<quote>['"`]).*?(?P=quote)"""
    r"|(?<![^\s(])(?P<flag>--[a-z][a-z\d-]*|-[a-zA-Z])(?![\w/=-]|\.\w)"
    r"(?P<next> [a-z]+(?:\.gz)?\b)?"
)


def with_keywords(message: str) -> str:
    """`-p needs --engine classic` becomes `` `parallel` needs engine="classic" ``."""
    settings = {flag: one for one in describe() for flag in (one.flag, one.short) if flag}

    def keyword(found: re.Match[str]) -> str:
        setting, following = settings.get(found["flag"]), found["next"] or ""
        if setting is None:
            return found[0]
        if setting.name == "input":
            return f"the first argument{following}"
        if following.strip() in setting.choices:
            return f'{setting.name}="{following.strip()}"'
        if setting.type is bool and following != " must":
            return f"{setting.name}=True{following}"
        return f"`{setting.name}`{following}"

    return _FLAG.sub(keyword, message)


@contextmanager
def errors_with_keywords() -> Iterator[None]:
    try:
        yield
    except AdaptiseqError as error:
        error.args = (with_keywords(str(error)),)
        raise
