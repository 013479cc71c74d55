# Made from settings.py by `python tests/model/test_options.py`. Do not edit.
"""The keywords of the Python API, for editors and type checkers."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypedDict


class DataFrame(Protocol):
    """Stands for pandas.DataFrame, since pandas is optional."""

    @property
    def itertuples(self) -> Any: ...


class Options(TypedDict, total=False):
    """None leaves an option unset."""

    config: str | PathLike[str] | None
    """A YAML file of settings."""
    column: str | Sequence[str] | None
    """A table's column of accessions. Unset: runs, if it has any."""
    samples: str | PathLike[str] | DataFrame | None
    """Your sample sheet: names, with accessions or local reads."""
    name_column: str | None
    """Your sheet's column of names. Unset: sample, or the like."""
    where: str | Sequence[str] | None
    """Keep only runs that meet this test, as in tissue=liver."""
    first_runs: int | None
    """To try a pipeline: only the first N runs that `where` leaves."""
    first_reads: int | None
    """To try a pipeline: only the first N reads or pairs of a run."""
    format: Literal["fastq", "fastq.gz", "sra", "submitted"] | None
    """What to deliver. Unset: sra, unless an option needs FASTQ."""
    gzip: bool | None
    """Deliver .fastq.gz, not .sra: ENA's files, or else converted ones."""
    fastq: bool | None
    """Deliver FASTQ converted from .sra, gzipped with gzip=True."""
    metadata: bool | None
    """Write metadata.tsv and manifest.tsv; download no reads."""
    merge: Literal["ex", "name", "sa", "st"] | None
    """Merge runs by experiment, sample, study, or name in `samples`."""
    database: Literal["any", "ena", "sra"] | None
    """ena: ENA, then NCBI for what it lacks. sra: NCBI alone. any: both at once."""
    no_sra_fallback: bool | None
    """Fail a run that ENA cannot serve; do not ask NCBI."""
    allow_lite: bool | None
    """Accept SRA Lite, whose base qualities are made up."""
    include_technical: bool | None
    """Keep barcode and index reads when converting."""
    lock: str | PathLike[str] | None
    """Fetch just the reads that this file lists; write it if new."""
    update_lock: bool | None
    """Look everything up again, and bring the lock up to date."""
    output: str | PathLike[str] | None
    """The output folder."""
    cache: str | PathLike[str] | None
    """A folder that projects share, so that no file comes twice."""
    link: Literal["copy", "hardlink", "symlink"] | None
    """How outputs come from the cache. Unset: a hard link; as root, a copy."""
    scratch: str | PathLike[str] | None
    """Working space for conversion. Unset: beside the output."""
    max_disk: str | None
    """The most to hold on disk at once, as in 200GB."""
    exec: str | None
    """Run this on each run or sample as it arrives: {id} {r1} {r2} {single} {files}."""
    exec_jobs: int | None
    """Commands of `exec` at once."""
    batch_runs: int | None
    """The most runs in a batch. Unset: 100, and Snakemake may join up to 1,000."""
    batch_gb: float | None
    """The most GB in a batch, unless one run is larger."""
    jobs: int | None
    """The most files to download at once. Unset: 20; more if small."""
    threads: int | None
    """CPUs for converting and compressing. Unset: all, up to 8."""
    speed: float | None
    """The most MB a second, over all downloads."""
    max_conns_per_host: int | None
    """Connections to a host. Unset: 8, but 32 for ENA's and NCBI's file hosts."""
    max_segments: int | None
    """Connections to a file. Unset: 8, and more if they would otherwise idle."""
    segment_size: float | None
    """A file starts with one connection per this many MB."""
    meta_jobs: int | None
    """The most look-ups at once."""
    protocol: Literal["auto", "ftp", "https"] | None
    """Use only this protocol."""
    engine: Literal["classic", "segmented"] | None
    """classic hands files to wget, or with `parallel` to axel."""
    parallel: int | None
    """With engine="classic": axel's connections."""
    aspera: bool | None
    """Use Aspera for ENA and GSA."""
    aspera_efficiency: float | None
    """Add an ascp while each keeps this share of the first one's rate."""
    ascp: str | PathLike[str] | None
    """The ascp program. Unset: it is looked for."""
    aspera_key: str | PathLike[str] | None
    """ascp's key for ENA. Unset: it is looked for."""
    gsa_aspera_key: str | PathLike[str] | None
    """ascp's key for GSA. Unset: GSA is asked."""
    skip_md5: bool | None
    """Check sizes but no checksums."""
    stall_timeout: float | None
    """Reconnect when a download is silent this long."""
    retry_wait: float | None
    """The first pause before a retry; later ones double."""
    outage_timeout: float | None
    """Give up on a host that sends nothing this long."""
    adaptive: bool | None
    """Tune the number of connections while running."""
    adaptive_mode: Literal["bottomup", "climb", "topdown"] | None
    """Start with many connections, or with one. climb means topdown."""
    probe_window: float | None
    """The longest test of speed. Unset: 8, or 5 for bottomup."""
    cc_penalty: float | None
    """bottomup's cost factor for each connection."""
    topdown_settle: float | None
    """The wait before a new number of connections is measured."""
    topdown_threshold: float | None
    """The gain in speed needed to halve the connections again."""
    exploit_reprobe_s: float | None
    """How often the speed is checked, once it is tuned."""
    exploit_redo: float | None
    """Tune again when the speed has fallen by this share."""
    user_agent: str | None
    """The name under which requests are sent."""
    ncbi_email: str | None
    """A contact address to send to NCBI's E-utilities."""
    lookup_timeout: float | None
    """Repeat a look-up that is silent this long."""
    ena_api_url: str | None
    """ENA's portal API."""
    ena_files_url: str | None
    """ENA's file host."""
    ena_ftp_url: str | None
    """ENA's file host, by FTP."""
    eutils_url: str | None
    """NCBI's E-utilities."""
    sdl_url: str | None
    """NCBI's data locator."""
    geo_url: str | None
    """GEO's download host."""
    gsa_url: str | None
    """GSA's site."""
    gsa_files_url: str | None
    """GSA's file host."""
    gsa_ftp_url: str | None
    """GSA's file host, by FTP."""
    gsa_cloud_url: str | None
    """GSA's copy on Huawei Cloud."""
    quiet: bool | None
    """Print only failures."""
    json: bool | None
    """Print the result as JSON."""
    dry_run: bool | None
    """Show what would be fetched; write nothing."""
    allow_failures: bool | None
    """Succeed even if accessions failed; fail.log still names them."""
