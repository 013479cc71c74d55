"""The stand-in archive as its users see it."""

import math
import socket
import ssl
import tempfile
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from urllib.parse import quote

from adaptiseq_wf.testing import ascp, catalog, ebi, ena, examples, geo, gsa, ncbi
from adaptiseq_wf.testing.catalog import AtEna, AtNcbi, File, Layout, Links, Qualities, Run, Series
from adaptiseq_wf.testing.faults import FILE_HOSTS, LOOKUP_TARGETS, SERVICES, Fault
from adaptiseq_wf.testing.files import CLOUD_ROOT, Site, serve_file
from adaptiseq_wf.testing.link import Link, Wire
from adaptiseq_wf.testing.lookups import Service, serve_lookup, service_name
from adaptiseq_wf.testing.server import LOOPBACK, Exchange, Host, Request, Server

_SERVICES: dict[str, Service] = {
    "ena": ena.portal,
    "eutils": ncbi.eutils,
    "sdl": ncbi.locator,
    "trace": ncbi.run_browser,
    "biostudies": ebi.biostudies,
    "biosamples": ebi.biosamples,
    "geo": geo.downloads,
    "gsa": gsa.site_pages,
}
_SETTINGS = {
    "ena_api_url": ("ena", "/ena/portal/api"),
    "ena_files_url": ("ena-files", ""),
    "ena_ftp_url": ("ftp", ""),
    "eutils_url": ("eutils", "/entrez/eutils"),
    "sdl_url": ("sdl", "/sdl/2"),
    "geo_url": ("geo", "/geo"),
    "gsa_url": ("gsa", "/gsa"),
    "gsa_files_url": ("gsa-files", ""),
    "gsa_ftp_url": ("ftp", ""),
    "gsa_cloud_url": ("gsa-cloud", CLOUD_ROOT),
}


class Archive:
    """Serves from threads while its `with` block lasts. `tls` needs trustme, `ftp` pyftpdlib."""

    def __init__(self, link: Link | None = None, *, tls: bool = False, ftp: bool = False) -> None:
        self.ca_file: Path | None = None
        self._tls, self._ftp = tls, ftp
        self._adding = threading.Lock()
        self._site = Site(Wire(link or Link()))

    def __enter__(self) -> Self:
        urls = self._site.urls
        with ExitStack() as stack:
            tls = self._certify(stack) if self._tls else None
            self._server = Server(self._site.wire)
            for name in (*SERVICES, *FILE_HOSTS, "mirror"):
                if name != "ftp":
                    host = Host(name, self._answer, None if name == "aspera" else tls)
                    urls[name] = self._server.listen(host)
            self._server.start()
            stack.callback(self._server.close)
            urls["ftp"] = f"ftp://{LOOPBACK}:{self._open_ftp(stack)}"
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def add_run(
        self,
        accession: str,
        layout: Layout = "paired",
        size: int = 200_000,
        *,
        experiment: str = "",
        sample: str = "",
        study: str = "",
        project: str = "",
        title: str = "",
        library_layout: str = "",
        ena: AtEna = "fastq",
        ncbi: AtNcbi = "full",
        cloud: bool = False,
        checksums: bool = True,
        links: Links = "all",
        folder: str = "",
        flat_qualities: bool = False,
        ena_qualities: Qualities = "real",
        attributes: Mapping[str, str] | None = None,
        submitted: Mapping[str, bytes] | None = None,
        sra: bytes | None = None,
    ) -> Run:
        """Add a run whose FASTQ files have about `size` bytes each. CRR and HRR go to GSA."""
        names = catalog.family(accession, experiment, sample, study or project)
        counts = catalog.read_counts(layout, size)
        lengths = {role: catalog.read_length(counts, role) for role in counts}
        spots = sum(count for role, count in counts.items() if role not in ("R2", "R3"))
        run = Run(
            **(names | {"project": project or names["project"]}),  # type: ignore[arg-type]
            title=title or f"Made-up reads of {accession}",
            library_layout=library_layout or ("SINGLE" if layout == "single" else "PAIRED"),
            spots=spots,
            bases=sum(counts[role] * lengths[role] for role in counts),
            reads=[
                (counts[role] if role == "R2" else spots, lengths[role])
                for role in counts
                if role != "unpaired"
            ],
            links=links,
            attributes=attributes or {},
            ena=ena,
            ncbi=ncbi,
            cloud=cloud,
            checksums=checksums,
        )
        urls = self._site.urls
        home = urls["gsa-files" if run.at_gsa else "ena-files"]
        flat = catalog.FLAT["Q30" if flat_qualities else "real"]
        shown = {[*counts][-1]: "single"} if ena == "one-file" else {role: role for role in counts}
        for read, role in shown.items():
            make = catalog.fastq_maker(accession, counts, read, catalog.FLAT[ena_qualities] or flat)
            run.files.append(File(home, catalog.fastq_path(run, role, folder), role, make))
        for name, data in (submitted or {}).items():
            path = f"/vol1/run/{accession[:6]}/{accession}/{name}"
            run.submitted.append(File(home, path, "submitted", catalog.given(data)))
        full, lite = (
            catalog.sra_maker(accession, counts, quality) if sra is None else catalog.given(sra)
            for quality in (flat, catalog.FLAT["Q30"])
        )
        run.sra = File(urls["ncbi-files"], f"/sra/{accession}/{accession}", "sra", full)
        run.lite = File(urls["ncbi-files"], f"/sos5/{accession}/{accession}.lite.1", "sra", lite)
        self._site.catalog.add(run)
        return run

    def add_original(self, run: Run, name: str, data: bytes) -> File:
        """Add a submitter's file at NCBI. One whose name ends in .bam is marked as 10x's."""
        path = f"/sra/src/{run.accession}/{name}"
        file = File(self._site.urls["ncbi-files"], path, "submitted", catalog.given(data))
        self._site.catalog.files[path] = file
        run.originals.append(file)
        return file

    def move(self, file: File, folder: str) -> None:
        """List and serve a file in another folder of its host. Its old address gives a 404."""
        files = self._site.catalog.files
        base = file.url.removesuffix(quote(file.path))
        del files[file.path]
        file.path = f"{folder}/{file.name}"
        file.url, files[file.path] = base + quote(file.path), file

    def add_reference(self, accession: str, data: bytes) -> File:
        """Add a sequence that sra-tools fetch for an aligned run, if `sdl_url` is their locator."""
        path = f"/sra/refseq/{accession}"
        file = File(self._site.urls["ncbi-files"], path, "sra", catalog.given(data))
        self._site.catalog.references[accession] = self._site.catalog.files[path] = file
        return file

    def add_series(
        self,
        accession: str,
        samples: Mapping[str, Sequence[Run]] | None = None,
        *,
        subseries: Sequence[str] = (),
        reanalyses: Mapping[str, str] | None = None,
        stale_links: Mapping[str, str] | None = None,
        pubmed_ids: Sequence[str] = (),
    ) -> None:
        """Add a GEO series: runs by GSM (none for an array), or the parts of a SuperSeries."""
        held = self._site.catalog
        held.originals |= reanalyses or {}
        held.stale_links |= stale_links or {}
        samples = {**(samples or {}), **dict.fromkeys(reanalyses or (), ())}
        series = Series(accession, samples, [held.series[name] for name in subseries], pubmed_ids)
        held.series[accession] = series
        held.geo_samples |= series.samples
        for name, runs in series.samples.items():
            for run in runs:
                run.geo_sample = name

    def add_umbrella(self, accession: str, projects: Sequence[str]) -> None:
        """Add a BioProject that holds these others."""
        self._site.catalog.umbrellas[accession] = projects

    def add_array_express(self, accession: str, runs: Sequence[Run]) -> None:
        """Add an ArrayExpress study. One with no runs is of arrays."""
        self._site.catalog.array_express[accession] = runs

    def plan(self, target: str, *faults: Fault, always: bool = False, seconds: float = 0) -> None:
        """Spoil the coming requests for a file, host or service, a fault for each in turn.

        With `always`, or for `seconds`, the faults repeat. This replaces the target's last plan.
        """
        known = target == "*" or target.partition("/")[0] in (*LOOKUP_TARGETS, *FILE_HOSTS)
        if not known and all(file.name != target for file in self._site.catalog.files.values()):
            raise ValueError(f"the archive has no file, host or service named {target!r}")
        self._site.plans.add(target, faults, math.inf if always else seconds)

    def lift(self, target: str | None = None) -> None:
        """Drop the plan for one target, or all plans."""
        self._site.plans.lift(target)

    def ask_to_wait(self, seconds: int | None) -> None:
        """Send Retry-After with every 429 and 503 from now on."""
        self._site.retry_after = seconds

    def install_ascp(self, folder: Path, style: ascp.PartialStyle = "aspx") -> Path:
        """Write a stand-in ascp that fetches from this archive; returns the program's path."""
        return ascp.install(folder, self._site.urls["aspera"].removeprefix("http://"), style)

    @property
    def settings(self) -> dict[str, str]:
        """The settings that point adaptiseq-wf at this archive."""
        return {name: self._site.urls[host] + path for name, (host, path) in _SETTINGS.items()}

    @property
    def environ(self) -> dict[str, str]:
        """The same as variables, with the throw-away CA if there is one."""
        environ = {f"ASEQ_{name.upper()}": url for name, url in self.settings.items()}
        return environ | ({"SSL_CERT_FILE": str(self.ca_file)} if self.ca_file else {})

    @property
    def link(self) -> Link:
        return self._site.wire.link

    @link.setter
    def link(self, link: Link) -> None:
        self._site.wire.link = link

    def set_link(self, host: str, link: Link | None) -> None:
        """Give one host, such as "ena-files" or "ncbi-files", a link of its own; None undoes it."""
        if host not in (*SERVICES, *FILE_HOSTS):
            raise ValueError(f"the archive has no host named {host!r}")
        if link:
            self._site.wire.links[host] = link
        else:
            self._site.wire.links.pop(host, None)

    @property
    def requests(self) -> list[Request]:
        """Every request so far. The list may be cleared."""
        return self._site.requests

    @property
    def lookups(self) -> list[Request]:
        return [one for one in self.requests if one.host in SERVICES or one.name == "md5sum.txt"]

    @property
    def sent(self) -> Counter[str]:
        """Bytes sent, by file name. The counter may be cleared."""
        return self._site.wire.sent

    @property
    def transfers(self) -> int:
        """Transfers in progress."""
        return self._site.wire.active.total()

    @property
    def peak(self) -> int:
        """The most transfers that one host has had at once."""
        return self._site.wire.peak

    @property
    def refusals(self) -> int:
        """Requests that the link's `refuse_above` turned away."""
        return self._site.wire.refusals

    @property
    def connections(self) -> int:
        """HTTP connections accepted."""
        return self._server.connections

    def _answer(self, request: Request, exchange: Exchange) -> None:
        with self._adding:
            examples.add_if_asked(self, self._site.catalog, request)
        service = _SERVICES.get(service_name(request))
        if (request.host, request.name) == ("gsa-files", "md5sum.txt"):
            service = gsa.md5_list
        if service:
            serve_lookup(service, self._site, request, exchange)
        else:
            serve_file(self._site, request, exchange)

    def _certify(self, stack: ExitStack) -> ssl.SSLContext:
        import trustme

        authority = trustme.CA()
        self.ca_file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "ca.pem")
        authority.cert_pem.write_to_path(self.ca_file)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        # axel compares the address only with the certificate's names.
        authority.issue_cert(LOOPBACK, "*.0.0.1").configure_cert(context)
        return context

    def _open_ftp(self, stack: ExitStack) -> int:
        # Without FTP the port stays ours but never listens, so connections are refused.
        port = stack.enter_context(socket.socket())
        port.bind((LOOPBACK, 0))
        if self._ftp:
            from adaptiseq_wf.testing.ftp import serving

            stack.enter_context(serving(self._site, port))
        return int(port.getsockname()[1])
