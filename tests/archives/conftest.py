"""The real resolver over loopback: against the stand-in archive, or against given replies."""

import asyncio
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from adaptiseq_wf.archives import resolve
from adaptiseq_wf.archives.metadata import METADATA_COLUMNS
from adaptiseq_wf.inputs.manifest_tsv import manifest_text
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.settings import Settings


@dataclass
class Resolved:
    answers: list = field(default_factory=list)
    events: list = field(default_factory=list)

    def __post_init__(self):
        self.runs = {run.accession: run for one in self.answers for run in one.runs}
        self.failures = {failure.id: failure for one in self.answers for failure in one.failures}
        self.causes = {name: failure.cause for name, failure in self.failures.items()}
        self.metadata = {row["run"]: row for one in self.answers for row in one.metadata}
        self.attachments = {k: v for one in self.answers for k, v in one.attachments.items()}
        self.unchecked = {name for one in self.answers for name in one.unchecked}
        self.notices = " ".join(event.text for event in self.events if isinstance(event, Notice))
        self.manifest = manifest_text(self.runs.values())
        assert not self.runs.keys() & self.failures.keys()
        assert self.runs.keys() <= self.metadata.keys()
        assert all(tuple(row) == METADATA_COLUMNS for row in self.metadata.values())

    @property
    def files(self):
        return {name: run.files for name, run in self.runs.items()}

    def roles(self, run):
        return {file.name: file.role for file in self.runs[run].files}


def resolved(accessions, settings):
    events = []

    async def collect():
        return [answer async for answer in resolve(accessions, settings, events.append)]

    return Resolved(asyncio.run(collect()), events)


@pytest.fixture
def ask(archive):
    """`ask("SRR…", …, format="sra")` resolves at the stand-in, for .fastq.gz unless told."""
    usual = archive.settings | {"retry_wait": 0.001, "format": "fastq.gz"}
    return lambda *accessions, **given: resolved(accessions, Settings(**usual | given))


class Replies(ThreadingHTTPServer):
    """Answers by the last part of the path: a body, (status, body[, headers]), or a function.

    Whatever has no entry gets an archive's made-up way of saying that it knows nothing.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.to = {
            "search": "run_accession\n",
            "filereport": "run_accession\n",
            "efetch.fcgi": (400, "ID list is empty!"),
            "esearch.fcgi": '{"esearchresult": {"count": "0", "idlist": []}}',
            "esummary.fcgi": '{"result": {"uids": []}}',
            "elink.fcgi": '{"linksets": []}',
            "retrieve": lambda form: {
                "result": [{"bundle": run, "status": 404} for run in form["acc"].split(",")]
            },
        }

    def ask(self, *accessions, **given):
        names = [name for name in Settings.__struct_fields__ if name.endswith("_url")]
        usual = {name: f"{self.url}/{name}" for name in names}
        usual |= {"ena_ftp_url": "ftp://127.0.0.1/ena", "gsa_ftp_url": "ftp://127.0.0.1/gsa"}
        usual |= {"retry_wait": 0.001, "format": "fastq.gz"}
        return resolved(accessions, Settings(**usual | given))

    def forms(self, name):
        return [form for seen, form in self.seen if seen == name]

    def handle_error(self, request, client_address):
        pass  # a client that has read enough hangs up


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        form = {name: ",".join(all_) for name, all_ in parse_qs(f"{url.query}&{raw}").items()}
        name = url.path.rpartition("/")[2]
        self.server.seen.append((name, form | {"raw": raw, "path": self.path}))
        reply = self.server.to.get(name, (404, ""))
        reply = reply(form) if callable(reply) else reply
        status, body, *headers = reply if isinstance(reply, tuple) else (200, reply)
        body = json.dumps(body) if isinstance(body, dict | list) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response_only(status)
        for header, value in ({"Content-Length": len(body)} | dict(*headers)).items():
            if value is not None:
                self.send_header(header, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


@pytest.fixture
def replies():
    with Replies() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def ena_table():
    """`ena_table(row, …)`: ENA's TSV with the fields that these rows have."""

    def table(*rows):
        fields = list(dict.fromkeys(name for row in rows for name in row)) or ["run_accession"]
        lines = [fields, *([row.get(name, "") for name in fields] for row in rows)]
        return "".join("\t".join(line) + "\n" for line in lines)

    return table


@pytest.fixture
def ena_row():
    """`ena_row(run, "a_1.fastq.gz", …)`: a made-up row. Without names, one single-end file."""

    def row(run, *names, kind="fastq", **cells):
        names = names or [f"{run}.fastq.gz"]
        return {
            "run_accession": run,
            f"{kind}_ftp": ";".join(f"ftp.sra.ebi.ac.uk/vol1/{run}/{name}" for name in names),
            f"{kind}_md5": ";".join(f"{run[3:]:0>30}{n:02}" for n in range(len(names))),
            f"{kind}_bytes": ";".join("100" for _ in names),
        } | cells

    return row


@pytest.fixture
def folder(shared):
    return shared / "archives" / "recorded"


@pytest.fixture
def recorded(request, folder):
    bodies = [(folder / name).read_bytes() for name in request.param]
    return bodies[0] if len(bodies) == 1 else bodies
