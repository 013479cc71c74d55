"""IBM's ascp, for ENA and GSA."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path
from urllib.parse import unquote

from adaptiseq_wf.model.errors import DiskFullError, InputError, writing
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import Fault, Missing, Unusable
from adaptiseq_wf.net.session import Session, translated
from adaptiseq_wf.system.subprocesses import Finished, variables
from adaptiseq_wf.transfer.programs.runner import CommandLine, Program, Stalled
from adaptiseq_wf.transfer.routes import GSA_ASPERA_USER

_ADDRESS = re.compile(r"fasp://(?P<user>\w[\w.-]*)@(?P<host>\w[\w.-]*)/(?P<path>.+)")
_ENA_KEY = "aspera_bypass_rsa.pem"
_PRIVATE_KEY = re.compile(rb"\s*-----BEGIN [A-Z ]*PRIVATE KEY-----.+-----END ", re.DOTALL)
_MAX_KEY = 1 << 16
_ERROR = re.compile(r"Session Stop\s+\(Error: (.*)\)|ascp: (.*), exiting")
_BROKE_MIDWAY = re.compile(r"data transfer timeout|shutdown failed", re.IGNORECASE)
_INSTALL = "`gem install aspera-cli && ascli config ascp install`"


class Ascp(Program):
    name = "ascp"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.path = _find_program(settings.ascp)
        self.ena_key = _named_key(settings.aspera_key) or _find_ena_key(self.path)
        self._gsa_key = _named_key(settings.gsa_aspera_key)
        self._fetched_key = b""

    async def fetch(
        self, url: str, folder: Path, size: int, rate: float | None, progress: Callable[[int], None]
    ) -> Path:
        try:
            return await super().fetch(url, folder, size, rate, progress)
        except Stalled as error:
            data = self.data(url, folder / self.name)
            if data.exists() and data.stat().st_size:
                raise
            raise Unusable(f"{error} with nothing received; is UDP port 33001 open?") from error

    async def prepare(self, url: str, home: Path, rate: float | None) -> CommandLine:
        address = _ADDRESS.fullmatch(url)
        if not address:
            raise Fault(f"{url} is not an Aspera address")
        gsa = address["user"] == GSA_ASPERA_USER
        key = await self._key_for_gsa(home) if gsa else self.ena_key
        if key is None:
            raise Unusable(
                f"ascp's key for ENA, {_ENA_KEY}, was not found; "
                f"name it with --aspera-key, or install it with {_INSTALL}"
            )
        # ascp counts bits, and stops at 10 Mbit/s unless it is told otherwise.
        limit = f"{max(1, round(rate / 125))}k" if rate else "100m" if gsa else "300m"
        source = f"{address['user']}@{address['host']}:{unquote(address['path'])}"
        options = ["-Q", "-T", "-k", "1", "-P", "33001", "-l", limit, "-i", str(key)]
        passphrase = variables("ASPERA_SCP_PASS")
        return CommandLine([str(self.path), *options, "-d", source, "files"], passphrase)

    def data(self, url: str, home: Path) -> Path:
        # aspera.conf decides under which of the two names the data grows.
        final = home / "files" / Path(unquote(url)).name
        partial = Path(f"{final}.partial")
        return partial if partial.exists() else final

    def is_whole(self, url: str, home: Path, size: int) -> bool:
        unfinished = {".partial", ".aspx", ".aspera-ckpt"}
        return not any(path.suffix in unfinished for path in (home / "files").iterdir())

    def explain(self, url: str, ending: Finished) -> Exception:
        error = _ERROR.search(ending.output)
        if not error:
            # ascp reports every failure of a session, so with status 126 or 127 it never ran.
            kind = Unusable if ending.status in (126, 127) else Fault
            return kind(f"ascp ended without the whole file ({ending.last_words})")
        text = error[1] or error[2]
        if "No space left" in text:
            return DiskFullError(f"ascp: {text}; partial data is kept")
        if "No such file" in text:
            return Missing(f"ascp: {text}")
        if _BROKE_MIDWAY.search(text):
            return Fault(f"ascp: {text}")
        advice = "it needs TCP and UDP port 33001 open"
        if "authenticate" in text:
            advice = f"ENA takes only ascp 4.4.4 or later, with the key {_ENA_KEY}"
            if url.startswith(f"fasp://{GSA_ASPERA_USER}@"):
                advice = "GSA did not take the key"
        return Unusable(f"ascp was refused ({text}); {advice}")

    async def _key_for_gsa(self, home: Path) -> Path:
        if self._gsa_key:
            return self._gsa_key
        self._fetched_key = self._fetched_key or await self._ask_gsa()
        path = home.absolute() / "gsa.key"
        with writing(path):
            path.unlink(missing_ok=True)
            path.touch(0o600)
            path.write_bytes(self._fetched_key)
        return path

    async def _ask_gsa(self) -> bytes:
        settings = self.settings
        url = f"{settings.gsa_url.rstrip('/')}/file/downFile?fileName=download/aspera01.openssh"
        try:
            with translated():
                async with (
                    aclosing(Session(settings.user_agent, settings.stall_timeout)) as session,
                    session.request(url) as reply,
                ):
                    body = b""
                    while len(body) < _MAX_KEY and (chunk := await reply.content.readany()):
                        body += chunk
            if not _PRIVATE_KEY.match(body):
                raise Fault(f"its reply, with status {reply.status}, is not a key")
        except Fault as error:
            raise Unusable(
                f"GSA did not give its Aspera key ({error}); name one with --gsa-aspera-key"
            ) from error
        return body


def _find_program(named: str | None) -> Path:
    places = [named] if named else ["ascp", "~/.aspera/sdk/ascp", "~/.aspera/connect/bin/ascp"]
    for place in places:
        if found := shutil.which(os.path.expanduser(place)):  # noqa: PTH111 (keeps a leading ./)
            return Path(found).absolute()
    if named:
        raise InputError(f"--ascp names {named}, which is not a program")
    raise InputError(
        f"-a needs IBM's ascp, which was not found; install it with {_INSTALL}, "
        "name it with --ascp, or leave out -a"
    )


def _named_key(named: str | None) -> Path | None:
    if not named:
        return None
    key = Path(named).expanduser().absolute()
    if not key.is_file():
        raise InputError(f"the Aspera key {named} does not exist")
    return key


def _find_ena_key(program: Path) -> Path | None:
    folders = [
        folder / place
        for folder in (program.parent, program.resolve().parent)
        for place in (".", "../etc/aspera", "../etc")
    ]
    keys = (folder / _ENA_KEY for folder in (*folders, Path.home() / ".aspera/sdk"))
    return next((key.resolve() for key in keys if key.is_file()), None)
