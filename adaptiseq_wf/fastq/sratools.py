"""Running sra-tools so that they write only where told and stay off the network."""

import functools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.secrets import has_password
from adaptiseq_wf.net.proxy import Proxies
from adaptiseq_wf.system.drafts import draft_folder
from adaptiseq_wf.system.subprocesses import Finished, variables, version

OFFLINE = Path(__file__).with_name("offline.mkfg")
INSTALL = (
    "install sra-tools 3 (apt install sra-toolkit, "
    "or conda install -c conda-forge -c bioconda 'sra-tools>=3')"
)
OLDEST = 3  # earlier releases reject our read names

_REMOTE_OFF = '/repository/remote/disabled = "true"\n'
# What an aligned run may need from the user's own settings: local references, and network access.
_BORROWED = re.compile(r'^[ \t]*/?((?:repository|http|tls)/[\w./-]+)\s*=\s*("[^"\n]*")\s*$', re.M)


def missing(*programs: str) -> str | None:
    absent = [program for program in programs if not shutil.which(program)]
    return f"{' and '.join(absent)} not found; {INSTALL}" if absent else None


def unusable(program: str) -> str | None:
    """Why `program` will not do, with what to install, or None. The first call blocks."""
    path = shutil.which(program)
    if path is None:
        return missing(program)
    said = _version(path, Path(path).stat().st_mtime_ns)
    if said.status:
        return f"{path} does not start ({said.last_words}); {INSTALL}"
    number = re.search(r"\s(\d+)\.\d+\.\d+", said.output)
    if number and int(number[1]) < OLDEST:
        return f"{path} is version{number[0]}, which is too old; {INSTALL}"
    return None


def installed_version() -> str:
    """As in "3.0.3", or "" if the tools do not say. The first call blocks."""
    path = shutil.which("fasterq-dump")
    said = _version(path, Path(path).stat().st_mtime_ns).output if path else ""
    number = re.search(r"\s(\d+\.\d+\.\d+)", said)
    return number[1] if number else ""


@functools.cache
def _version(path: str, _installed: int) -> Finished:
    return version(path, environment(home=Path(os.devnull)))


@contextmanager
def plainly(path: Path) -> Iterator[Path]:
    """An absolute way to `path` that sra-tools can take.

    They read % in a path as a format and so reject a good file, and they cut the names of their
    outputs short by the extra bytes of each letter outside ASCII.
    """
    path = path.parent.resolve() / path.name
    if re.fullmatch(r"[ -$&-~]+", str(path)):
        yield path
        return
    with draft_folder(Path(tempfile.gettempdir())) as folder:
        with writing(folder):
            (folder / "link").symlink_to(path)
        yield folder / "link"


def environment(home: Path, settings: Path = OFFLINE) -> dict[str, str]:
    return {
        **variables("VDB_CONFIG"),  # where a site keeps its settings, with its local references
        **dict.fromkeys(("HOME", "NCBI_HOME", "TMPDIR"), str(home)),
        "NCBI_SETTINGS": str(settings),
    }


def reference_settings() -> str:
    """Settings that let references be fetched, unless the user's own forbid it."""
    home = os.path.expanduser("~")  # noqa: PTH111 (Path raises when there is no home)
    path = os.environ.get("NCBI_SETTINGS") or f"{home}/.ncbi/user-settings.mkfg"
    try:
        text = Path(path).read_text(errors="replace").replace("$(HOME)", home)
    except OSError:
        text = ""
    lines = [(key, value) for key, value in _BORROWED.findall(text) if not has_password(value[1:])]
    theirs = "".join(f"/{key} = {value}\n" for key, value in lines)
    return theirs + OFFLINE.read_text().replace(_REMOTE_OFF, "")


def local_references(folders: list[str], online: bool) -> str:
    """Settings that make these folders of the tools' home a site repository, which is read-only."""
    site, volumes = "/repository/site/main/adaptiseq", ":".join(folders)
    return (
        '/repository/site/disabled = "false"\n'
        f'{site}/root = "$(HOME)"\n'
        f'{site}/apps/refseq/volumes/refseq = "{volumes}"\n'
        f'{site}/apps/wgs/volumes/wgsFlat = "{volumes}"\n'
    ) + ("" if online else _REMOTE_OFF)


def user_repository(folder: str) -> str:
    """Settings that make prefetch put references into this folder of the tools' home."""
    user = "/repository/user/main/public"
    return (
        '/repository/user/cache-disabled = "false"\n'
        f'{user}/root = "$(HOME)/{folder}"\n'
        f'{user}/apps/refseq/volumes/refseq = "refseq"\n'
        f'{user}/apps/wgs/volumes/wgsFlat = "wgs"\n'
    )


def is_remote_disabled() -> bool:
    """Whether the user's own settings keep sra-tools off the network."""
    return _REMOTE_OFF in reference_settings()


def proxies() -> dict[str, str]:
    """Proxies for the references. sra-tools cannot use a proxy's password, and would log it."""
    return {name: value for name, value in Proxies().variables.items() if not has_password(value)}


def complaint(finished: Finished) -> str:
    """The first error that a tool logged, which is the cause of the later errors."""
    first = re.search(r"\b(?:err|int|fatal|sys): (.+)", finished.output)
    return first[1].strip()[:300] if first else finished.last_words
