"""wget and axel, for --engine classic."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

from adaptiseq_wf.model.errors import InputError, writing
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import BadCertificate, Fault, Missing, Refused, Unanswered, Unusable
from adaptiseq_wf.net.proxy import Proxies
from adaptiseq_wf.net.session import CA_FILES
from adaptiseq_wf.system.subprocesses import Finished
from adaptiseq_wf.transfer.http import of_status
from adaptiseq_wf.transfer.programs.runner import CommandLine, Program

_STATUS = re.compile(r"ERROR (?:response )?(\d{3})\b")
_SYMPTOMS: dict[type[Fault], str] = {
    BadCertificate: r"^(ERROR|SSL error).*(certificate|verification failed)|^The certificate",
    Missing: r"^No such (file|directory) ['`]|^File not found|^550 ",
    Refused: r"^421 |Proxy tunneling failed|Error in server response",
    Unanswered: r"failed: (Connection|Network|No route)|unable to resolve|Unable to connect"
    r"|No data received|in headers|Connection gone|Error in server greeting"
    r"|^Failed to (write|connect|resolve|read response)",
}
_BROKEN_PIPE = 128 + 13
_NO_TUNNEL = "axel cannot tunnel HTTPS through a proxy; leave out -p to use wget"


class _Classic(Program):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if not shutil.which(self.name):
            raise InputError(
                f"--engine classic needs {self.name}, which is not on PATH; install it with "
                f"`apt install {self.name}` or `conda install -c conda-forge {self.name}`, "
                "or leave out --engine classic"
            )

    def explain(self, url: str, ending: Finished) -> Exception:
        text = re.sub(r"(?m)^\d{4}-\d\d-\d\d [\d:]{8} |^\(null\)$", "", ending.output)
        lines = [line.strip(" .") for line in text.splitlines() if line.strip()]
        if status := next(filter(None, map(_STATUS.search, lines)), None):
            return of_status(int(status[1]), url, self.settings, f"{self.name}: {status.string}")
        for kind, symptom in _SYMPTOMS.items():
            if line := next(filter(re.compile(symptom).search, lines), None):
                if kind is BadCertificate:
                    line += "; name your site's CA bundle in SSL_CERT_FILE"
                return kind(f"{self.name}: {line}")
        if ending.status == _BROKEN_PIPE:  # how axel ends when its connection is refused
            return Unanswered(f"{self.name}: no answer from {urlsplit(url).hostname}")
        if ending.status == 0 or not lines:
            return Fault(f"{self.name} ended without the whole file (status {ending.status})")
        return Fault(f"{self.name}: {lines[-1]}")


class Wget(_Classic):
    name = "wget"
    options: tuple[str, ...] = ("--no-glob", "--progress=dot:giga", "--output-document=data")

    async def prepare(self, url: str, home: Path, rate: float | None) -> CommandLine:
        command = ["wget", "--no-config", "--no-hsts", "--continue", "--tries=1", *self.options]
        command.append(f"--user-agent={self.settings.user_agent}")
        if rate:
            command.append(f"--limit-rate={max(1, round(rate))}")
        # wget's TLS library reads no variables, and wget only the lower-case proxy ones.
        if bundle := _ca_file():
            command.append(f"--ca-certificate={bundle}")
        if folder := os.environ.get("SSL_CERT_DIR"):
            command.append(f"--ca-directory={Path(folder).absolute()}")
        proxies = Proxies()
        if not proxies.for_url(url):
            command.append("--no-proxy")
        return CommandLine([*command, "--", url], proxies.variables)

    def is_whole(self, url: str, home: Path, size: int) -> bool:
        # An FTP transfer can end early with no error. Over HTTP wget has counted the bytes.
        return not url.startswith("ftp:") or (home / "data").stat().st_size >= size

    def held(self, status: os.stat_result) -> int:
        return status.st_size


class Wget2(Wget):
    """Some systems install it as wget. It resumes only a file that it has named itself."""

    options = (
        *("--progress=none", "--no-compression", "--no-metalink", "--no-use-server-timestamps"),
        *("--no-local-db", "--no-ocsp", "--no-tcp-fastopen", "--directory-prefix=files"),
    )

    def __init__(self, settings: Settings, version: str) -> None:
        super().__init__(settings)
        self._before_2 = "Wget2 1." in version

    async def prepare(self, url: str, home: Path, rate: float | None) -> CommandLine:
        if url.startswith("ftp:"):
            raise Unusable("this wget is Wget2, which has no FTP")
        if self._before_2 and Proxies().for_url(url):  # it would speak TLS to the proxy itself
            raise Unusable("this Wget2 is too old to use a proxy; leave out --engine classic")
        with writing(home):
            if len(list(home.glob("files/*"))) > 1:  # it could not resume, and began another
                shutil.rmtree(home / "files")
        return await super().prepare(url, home, rate)

    def data(self, url: str, home: Path) -> Path:
        files = home.glob("files/*")
        return max(files, key=lambda path: path.stat().st_mtime_ns, default=home / "files/none")

    def succeeded(self, ending: Finished) -> bool:
        """It exits with 0 after most failures."""
        answered = re.search(r"^HTTP response (20[06]|416)|already fully", ending.output, re.M)
        return not ending.status and bool(answered) and "Just got" not in ending.output

    def explain(self, url: str, ending: Finished) -> Exception:
        if "Unknown option 'limit-rate'" in ending.output:
            return Unusable("this Wget2 is too old to keep to -s; leave out --engine classic")
        if ending.output.endswith("...\n"):  # its last words are that it is downloading
            return Unanswered(f"wget: no answer from {urlsplit(url).hostname}")
        return super().explain(url, ending)


class Axel(_Classic):
    name = "axel"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.protocol != "ftp" and _needs_tunnel(settings.ena_files_url):
            raise InputError(_NO_TUNNEL)

    async def prepare(self, url: str, home: Path, rate: float | None) -> CommandLine:
        with writing(home):
            if not (home / "data.st").exists():
                (home / "data").unlink(missing_ok=True)  # axel will not start beside it
            (home / ".axelrc").write_text("save_state_interval = 2\nreconnect_delay = 5\n")
        command = ["axel", "--percentage", "--output=data"]
        command.append(f"--num-connections={self.settings.axel_connections}")
        command.append(f"--user-agent={self.settings.user_agent}")
        if rate:
            command.append(f"--max-speed={max(1, round(rate))}")
        environ = {"HOME": "."}
        if bundle := _ca_file():
            environ["SSL_CERT_FILE"] = bundle
        if folder := os.environ.get("SSL_CERT_DIR"):
            environ["SSL_CERT_DIR"] = str(Path(folder).absolute())
        if _needs_tunnel(url):
            raise Unusable(_NO_TUNNEL)
        if proxy := Proxies().for_url(url):
            environ["http_proxy"] = proxy  # the only one that axel reads, whatever the URL
        else:
            command.append("--no-proxy")
            if url.startswith("ftp:") and unquote(url).isprintable():
                url = unquote(url)  # axel puts the path into its FTP commands as it stands
        return CommandLine([*command, "--", url], environ)

    def is_whole(self, url: str, home: Path, size: int) -> bool:
        return not (home / "data.st").exists()


def _ca_file() -> str | None:
    bundle = next(filter(None, map(os.environ.get, CA_FILES)), None)
    return bundle and str(Path(bundle).absolute())


def _needs_tunnel(url: str) -> bool:
    return url.startswith("https:") and bool(Proxies().for_url(url))
