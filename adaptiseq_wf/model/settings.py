"""Every setting, defined once.

Flags, YAML keys, ASEQ_ variables, the workflow's schema and the reference page derive from here.
"""

import os
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from adaptiseq_wf.model.amounts import BYTES, amount
from adaptiseq_wf.model.placeholders import names_in
from adaptiseq_wf.version import VERSION

MB = 1_000_000

Format = Literal["sra", "fastq.gz", "fastq", "submitted"]
Count = Annotated[int, Meta(ge=1, le=1000)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Share = Annotated[float, Meta(gt=0, le=1)]
HttpUrl = Annotated[str, Meta(pattern=r"^https?://[^/\s]+\S*$")]
FtpUrl = Annotated[str, Meta(pattern=r"^ftp://[^/\s]+\S*$")]


def about(group: str, description: str, **extra: Any) -> Meta:
    """Describe a setting.

    `extra` may hold `short` (a flag), `metavar`, `negatable` (it has a --no- form), `variables`
    (further names in the environment) and `content` (it changes which bytes are delivered).
    """
    return Meta(description=description, extra={"group": group, **extra})


WHAT, WHERE, SPEED = "What to fetch", "Where it goes", "Speed"
TRANSPORT, CONTROLLER = "Transport", "Tuning of connections"
ARCHIVES, REPORTING = "Archives", "Reporting"


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    input: Annotated[
        tuple[str, ...],
        about(WHAT, "An accession, a list or table of them, or - for standard input.", short="-i"),
    ] = ()
    column: Annotated[
        tuple[str, ...],
        about(WHAT, "A table's column of accessions. Unset: runs, if it has any.", metavar="NAME"),
    ] = ()
    samples: Annotated[
        str | None,
        about(WHAT, "Your sample sheet: names, with accessions or local reads.", metavar="FILE"),
    ] = None
    name_column: Annotated[
        str | None,
        about(WHAT, "Your sheet's column of names. Unset: sample, or the like.", metavar="NAME"),
    ] = None
    where: Annotated[
        tuple[str, ...],
        about(WHAT, "Keep only runs that meet this test, as in tissue=liver.", metavar="TEST"),
    ] = ()
    first_runs: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        about(WHAT, "To try a pipeline: only the first N runs that --where leaves."),
    ] = None
    first_reads: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        about(WHAT, "To try a pipeline: only the first N reads or pairs of a run.", content=True),
    ] = None
    format: Annotated[
        Format | None,
        about(WHAT, "What to deliver. Unset: sra, unless an option needs FASTQ.", content=True),
    ] = None
    gzip: Annotated[
        bool,
        about(
            WHAT,
            "Deliver .fastq.gz, not .sra: ENA's files, or else converted ones.",
            short="-g",
            content=True,
        ),
    ] = False
    fastq: Annotated[
        bool,
        about(
            WHAT, "Deliver FASTQ converted from .sra, gzipped with -g.", short="-q", content=True
        ),
    ] = False
    metadata: Annotated[
        bool, about(WHAT, "Write metadata.tsv and manifest.tsv; download no reads.", short="-m")
    ] = False
    merge: Annotated[
        Literal["ex", "sa", "st", "name"] | None,
        about(
            WHAT,
            "Merge runs by experiment, sample, study, or name in --samples.",
            short="-e",
            content=True,
        ),
    ] = None
    database: Annotated[
        Literal["ena", "sra", "any"],
        about(
            WHAT,
            "ena: ENA, then NCBI for what it lacks. sra: NCBI alone. any: both at once.",
            short="-d",
            content=True,
        ),
    ] = "ena"
    no_sra_fallback: Annotated[
        bool, about(WHAT, "Fail a run that ENA cannot serve; do not ask NCBI.", content=True)
    ] = False
    allow_lite: Annotated[
        bool, about(WHAT, "Accept SRA Lite, whose base qualities are made up.", content=True)
    ] = False
    include_technical: Annotated[
        bool, about(WHAT, "Keep barcode and index reads when converting.", content=True)
    ] = False
    lock: Annotated[
        str | None,
        about(WHAT, "Fetch just the reads that this file lists; write it if new.", metavar="FILE"),
    ] = None
    update_lock: Annotated[
        bool, about(WHAT, "Look everything up again, and bring the lock up to date.")
    ] = False

    output: Annotated[str, about(WHERE, "The output folder.", short="-o", metavar="DIR")] = "."
    cache: Annotated[
        str | None,
        about(WHERE, "A folder that projects share, so that no file comes twice.", metavar="DIR"),
    ] = None
    link: Annotated[
        Literal["hardlink", "symlink", "copy"] | None,
        about(WHERE, "How outputs come from the cache. Unset: a hard link; as root, a copy."),
    ] = None
    scratch: Annotated[
        str | None,
        about(WHERE, "Working space for conversion. Unset: beside the output.", metavar="DIR"),
    ] = None
    max_disk: Annotated[
        str | None,
        about(WHERE, "The most to hold on disk at once, as in 200GB.", metavar="SIZE"),
    ] = None
    exec: Annotated[
        str | None,
        about(
            WHERE,
            "Run this on each run or sample as it arrives: {id} {r1} {r2} {single} {files}.",
            metavar="COMMAND",
        ),
    ] = None
    exec_jobs: Annotated[Count, about(WHERE, "Commands of --exec at once.")] = 1
    batch_runs: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        about(WHERE, "The most runs in a batch. Unset: 100, and Snakemake may join up to 1,000."),
    ] = None
    batch_gb: Annotated[
        Positive, about(WHERE, "The most GB in a batch, unless one run is larger.", metavar="GB")
    ] = 200

    jobs: Annotated[
        Count | None,
        about(SPEED, "The most files to download at once. Unset: 20; more if small.", short="-j"),
    ] = None
    threads: Annotated[
        Count | None,
        about(SPEED, "CPUs for converting and compressing. Unset: all, up to 8.", short="-t"),
    ] = None
    speed: Annotated[
        Positive | None,
        about(SPEED, "The most MB a second, over all downloads.", short="-s", metavar="MB/S"),
    ] = None
    max_conns_per_host: Annotated[
        Count | None,
        about(SPEED, "Connections to a host. Unset: 8, but 32 for ENA's and NCBI's file hosts."),
    ] = None
    max_segments: Annotated[
        Count | None,
        about(SPEED, "Connections to a file. Unset: 8, and more if they would otherwise idle."),
    ] = None
    segment_size: Annotated[
        Positive, about(SPEED, "A file starts with one connection per this many MB.", metavar="MB")
    ] = 512
    meta_jobs: Annotated[Count, about(SPEED, "The most look-ups at once.")] = 3

    protocol: Annotated[
        Literal["auto", "https", "ftp"], about(TRANSPORT, "Use only this protocol.", short="-r")
    ] = "auto"
    engine: Annotated[
        Literal["segmented", "classic"],
        about(TRANSPORT, "classic hands files to wget, or with -p to axel."),
    ] = "segmented"
    parallel: Annotated[
        Count | None, about(TRANSPORT, "With --engine classic: axel's connections.", short="-p")
    ] = None
    aspera: Annotated[bool, about(TRANSPORT, "Use Aspera for ENA and GSA.", short="-a")] = False
    aspera_efficiency: Annotated[
        Share, about(TRANSPORT, "Add an ascp while each keeps this share of the first one's rate.")
    ] = 0.70
    ascp: Annotated[
        str | None, about(TRANSPORT, "The ascp program. Unset: it is looked for.", metavar="FILE")
    ] = None
    aspera_key: Annotated[
        str | None, about(TRANSPORT, "ascp's key for ENA. Unset: it is looked for.", metavar="FILE")
    ] = None
    gsa_aspera_key: Annotated[
        str | None, about(TRANSPORT, "ascp's key for GSA. Unset: GSA is asked.", metavar="FILE")
    ] = None
    skip_md5: Annotated[bool, about(TRANSPORT, "Check sizes but no checksums.", short="-k")] = False
    stall_timeout: Annotated[
        Positive, about(TRANSPORT, "Reconnect when a download is silent this long.", metavar="S")
    ] = 30
    retry_wait: Annotated[
        Positive,
        about(TRANSPORT, "The first pause before a retry; later ones double.", metavar="S"),
    ] = 1
    outage_timeout: Annotated[
        Positive, about(TRANSPORT, "Give up on a host that sends nothing this long.", metavar="S")
    ] = 180

    adaptive: Annotated[
        bool, about(CONTROLLER, "Tune the number of connections while running.", negatable=True)
    ] = True
    adaptive_mode: Annotated[
        Literal["topdown", "bottomup", "climb"],
        about(CONTROLLER, "Start with many connections, or with one. climb means topdown."),
    ] = "topdown"
    probe_window: Annotated[
        Positive | None,
        about(CONTROLLER, "The longest test of speed. Unset: 8, or 5 for bottomup.", metavar="S"),
    ] = None
    cc_penalty: Annotated[
        float, Meta(ge=1, le=2), about(CONTROLLER, "bottomup's cost factor for each connection.")
    ] = 1.01
    topdown_settle: Annotated[
        float,
        Meta(ge=0),
        about(
            CONTROLLER,
            "The wait before a new number of connections is measured.",
            metavar="S",
            variables=("ASEQ_CLIMB_SETTLE",),
        ),
    ] = 1.5
    topdown_threshold: Annotated[
        float,
        Meta(ge=0),
        about(
            CONTROLLER,
            "The gain in speed needed to halve the connections again.",
            variables=("ASEQ_CLIMB_THRESHOLD",),
        ),
    ] = 0.10
    exploit_reprobe_s: Annotated[
        Positive,
        about(CONTROLLER, "How often the speed is checked, once it is tuned.", metavar="S"),
    ] = 20
    exploit_redo: Annotated[
        Share, about(CONTROLLER, "Tune again when the speed has fallen by this share.")
    ] = 0.35

    user_agent: Annotated[
        str, Meta(pattern=r"^[ -~]+$"), about(ARCHIVES, "The name under which requests are sent.")
    ] = f"Mozilla/5.0 (compatible; adaptiseq-wf/{VERSION})"
    ncbi_email: Annotated[
        str | None, about(ARCHIVES, "A contact address to send to NCBI's E-utilities.")
    ] = None
    lookup_timeout: Annotated[
        Positive, about(ARCHIVES, "Repeat a look-up that is silent this long.", metavar="S")
    ] = 90
    ena_api_url: Annotated[HttpUrl, about(ARCHIVES, "ENA's portal API.")] = (
        "https://www.ebi.ac.uk/ena/portal/api"
    )
    ena_files_url: Annotated[HttpUrl, about(ARCHIVES, "ENA's file host.")] = (
        "https://ftp.sra.ebi.ac.uk"
    )
    ena_ftp_url: Annotated[FtpUrl, about(ARCHIVES, "ENA's file host, by FTP.")] = (
        "ftp://ftp.sra.ebi.ac.uk"
    )
    eutils_url: Annotated[HttpUrl, about(ARCHIVES, "NCBI's E-utilities.")] = (
        "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"
    )
    sdl_url: Annotated[HttpUrl, about(ARCHIVES, "NCBI's data locator.")] = (
        "https://locate.ncbi.nlm.nih.gov/sdl/2"
    )
    geo_url: Annotated[HttpUrl, about(ARCHIVES, "GEO's download host.")] = (
        "https://ftp.ncbi.nlm.nih.gov/geo"
    )
    gsa_url: Annotated[HttpUrl, about(ARCHIVES, "GSA's site.")] = "https://ngdc.cncb.ac.cn/gsa"
    gsa_files_url: Annotated[HttpUrl, about(ARCHIVES, "GSA's file host.")] = (
        "https://download.cncb.ac.cn"
    )
    gsa_ftp_url: Annotated[FtpUrl, about(ARCHIVES, "GSA's file host, by FTP.")] = (
        "ftp://download.big.ac.cn"
    )
    gsa_cloud_url: Annotated[HttpUrl, about(ARCHIVES, "GSA's copy on Huawei Cloud.")] = (
        "https://cncb-gsa.obs.cn-north-4.myhuaweicloud.com/data/gsapub"
    )

    quiet: Annotated[bool, about(REPORTING, "Print only failures.", short="-Q")] = False
    json: Annotated[bool, about(REPORTING, "Print the result as JSON.")] = False
    dry_run: Annotated[bool, about(REPORTING, "Show what would be fetched; write nothing.")] = False
    allow_failures: Annotated[
        bool, about(REPORTING, "Succeed even if accessions failed; fail.log still names them.")
    ] = False

    layout: ClassVar[Literal["flat", "workflow"]] = "flat"  # of the output folder
    feeds_pipeline: ClassVar[bool] = False  # What is delivered goes straight to the user's work.

    @property
    def wanted(self) -> Format:
        """The format that --format, -g, -q, -e and --exec come to."""
        if self.gzip:
            return "fastq.gz"
        if self.fastq:
            return "fastq"
        names_reads = self.exec and names_in(self.exec) & {"r1", "r2", "single", "barcode"}
        needs_fastq = self.merge or self.first_reads or names_reads
        return self.format or ("fastq.gz" if needs_fastq else "sra")

    def for_pipeline(self) -> Self:
        """A pipeline wants reads, so there the format is fastq.gz unless another is named."""
        return self if self.format or self.gzip or self.fastq else replace(self, format="fastq.gz")

    @property
    def always_convert(self) -> bool:
        """Whether FASTQ is to come from .sra even where ENA has its own."""
        # ENA leaves technical reads out of its FASTQ.
        return self.fastq or self.wanted == "fastq" or self.include_technical

    @property
    def disk_limit(self) -> int | None:
        """--max-disk, in bytes."""
        return amount(self.max_disk, BYTES) if self.max_disk else None

    @property
    def in_turn(self) -> bool:
        """Whether someone waits to use the reads, so that runs should finish one after another.

        -d any needs the same, or ENA would have begun every run that NCBI takes over.
        """
        return bool(self.exec or self.max_disk or self.database == "any")

    @property
    def budget_folder(self) -> str | None:
        """Where calls with no cache share the hosts' connections, if not in the output folder."""
        return None

    @property
    def sharers(self) -> int:
        """The calls that run at once and cannot meet, so each has a fixed share of a host."""
        return 1

    @property
    def axel_connections(self) -> int:
        """-p, within the caps that the user has set."""
        return min(filter(None, (self.parallel or 1, self.max_segments, self.max_conns_per_host)))

    @property
    def runs_in_a_batch(self) -> int:
        return self.batch_runs or 100

    @property
    def files_at_once(self) -> int:
        return self.jobs or 20

    @property
    def cpus(self) -> int:
        usable = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        )
        return self.threads or min(8, usable or 1)
