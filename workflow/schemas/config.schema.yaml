# Generated: adaptiseq-wf workflow schema > workflow/schemas/config.schema.yaml
$schema: https://json-schema.org/draft/2020-12/schema
description: The config of the adaptiseq-wf workflow.
type: object
properties:
  accessions:
    description: A list of accessions, or the path of a file of them.
    type:
    - array
    - string
    items:
      type: string
  outdir:
    description: The folder for all results.
    type: string
    default: results
  resolve_again:
    description: Look every accession up again, as for a project that has grown.
    type: boolean
    default: false
  parallel_batches:
    description: 'Download jobs at once. Unset: 2, or 1 if jobs or speed is set.'
    anyOf:
    - type: integer
      minimum: 1
      maximum: 8
    - type: 'null'
    default: null
  release_after:
    description: 'With max_disk: delete reads once these exist, as in counts/{run}.tsv.'
    type:
    - array
    - string
    items:
      type: string
  network_resources:
    description: NAME=VALUE resources that send a job to the nodes with a network.
    type:
    - array
    - string
    items:
      type: string
  download_locally:
    description: Download where Snakemake itself runs, not in cluster jobs.
    type: boolean
    default: false
  max_runtime:
    description: The most time that a download job asks of a cluster, as in 90min.
    type:
    - string
    - integer
    default: 8h
  column:
    description: 'A table''s column of accessions. Unset: runs, if it has any.'
    type:
    - array
    - string
    items:
      type: string
  samples:
    description: 'Your sample sheet: names, with accessions or local reads.'
    anyOf:
    - type: string
    - type: 'null'
    default: null
  name_column:
    description: 'Your sheet''s column of names. Unset: sample, or the like.'
    anyOf:
    - type: string
    - type: 'null'
    default: null
  where:
    description: Keep only runs that meet this test, as in tissue=liver.
    type:
    - array
    - string
    items:
      type: string
  first_runs:
    description: 'To try a pipeline: only the first N runs that --where leaves.'
    anyOf:
    - type: integer
      minimum: 1
    - type: 'null'
    default: null
  first_reads:
    description: 'To try a pipeline: only the first N reads or pairs of a run.'
    anyOf:
    - type: integer
      minimum: 1
    - type: 'null'
    default: null
  format:
    description: 'What to deliver. Unset: sra, unless an option needs FASTQ.'
    anyOf:
    - enum:
      - fastq
      - fastq.gz
      - sra
      - submitted
    - type: 'null'
    default: null
  gzip:
    description: 'Deliver .fastq.gz, not .sra: ENA''s files, or else converted ones.'
    type: boolean
    default: false
  fastq:
    description: Deliver FASTQ converted from .sra, gzipped with -g.
    type: boolean
    default: false
  merge:
    description: Merge runs by experiment, sample, study, or name in --samples.
    anyOf:
    - enum:
      - ex
      - name
      - sa
      - st
    - type: 'null'
    default: null
  database:
    description: 'ena: ENA, then NCBI for what it lacks. sra: NCBI alone. any: both at once.'
    enum:
    - any
    - ena
    - sra
    default: ena
  no_sra_fallback:
    description: Fail a run that ENA cannot serve; do not ask NCBI.
    type: boolean
    default: false
  allow_lite:
    description: Accept SRA Lite, whose base qualities are made up.
    type: boolean
    default: false
  include_technical:
    description: Keep barcode and index reads when converting.
    type: boolean
    default: false
  lock:
    description: Fetch just the reads that this file lists; write it if new.
    anyOf:
    - type: string
    - type: 'null'
    default: null
  update_lock:
    description: Look everything up again, and bring the lock up to date.
    type: boolean
    default: false
  cache:
    description: A folder that projects share, so that no file comes twice.
    anyOf:
    - type: string
    - type: 'null'
    default: null
  scratch:
    description: 'Working space for conversion. Unset: beside the output.'
    anyOf:
    - type: string
    - type: 'null'
    default: null
  max_disk:
    description: The most to hold on disk at once, as in 200GB.
    anyOf:
    - type: string
    - type: 'null'
    default: null
  batch_runs:
    description: 'The most runs in a batch. Unset: 100, and Snakemake may join up to 1,000.'
    anyOf:
    - type: integer
      minimum: 1
    - type: 'null'
    default: null
  batch_gb:
    description: The most GB in a batch, unless one run is larger.
    type: number
    exclusiveMinimum: 0
    maximum: 1000000000.0
    default: 200
  jobs:
    description: 'The most files to download at once. Unset: 20; more if small.'
    anyOf:
    - type: integer
      minimum: 1
      maximum: 1000
    - type: 'null'
    default: null
  threads:
    description: 'CPUs for converting and compressing. Unset: all, up to 8.'
    anyOf:
    - type: integer
      minimum: 1
      maximum: 1000
    - type: 'null'
    default: null
  speed:
    description: The most MB a second, over all downloads.
    anyOf:
    - type: number
      exclusiveMinimum: 0
      maximum: 1000000000.0
    - type: 'null'
    default: null
  max_conns_per_host:
    description: 'Connections to a host. Unset: 8, but 32 for ENA''s and NCBI''s file hosts.'
    anyOf:
    - type: integer
      minimum: 1
      maximum: 1000
    - type: 'null'
    default: null
  max_segments:
    description: 'Connections to a file. Unset: 8, and more if they would otherwise idle.'
    anyOf:
    - type: integer
      minimum: 1
      maximum: 1000
    - type: 'null'
    default: null
  segment_size:
    description: A file starts with one connection per this many MB.
    type: number
    exclusiveMinimum: 0
    maximum: 1000000000.0
    default: 512
  meta_jobs:
    description: The most look-ups at once.
    type: integer
    minimum: 1
    maximum: 1000
    default: 3
  protocol:
    description: Use only this protocol.
    enum:
    - auto
    - ftp
    - https
    default: auto
  engine:
    description: classic hands files to wget, or with -p to axel.
    enum:
    - classic
    - segmented
    default: segmented
  parallel:
    description: 'With --engine classic: axel''s connections.'
    anyOf:
    - type: integer
      minimum: 1
      maximum: 1000
    - type: 'null'
    default: null
  aspera:
    description: Use Aspera for ENA and GSA.
    type: boolean
    default: false
  aspera_efficiency:
    description: Add an ascp while each keeps this share of the first one's rate.
    type: number
    exclusiveMinimum: 0
    maximum: 1
    default: 0.7
  ascp:
    description: 'The ascp program. Unset: it is looked for.'
    anyOf:
    - type: string
    - type: 'null'
    default: null
  aspera_key:
    description: 'ascp''s key for ENA. Unset: it is looked for.'
    anyOf:
    - type: string
    - type: 'null'
    default: null
  gsa_aspera_key:
    description: 'ascp''s key for GSA. Unset: GSA is asked.'
    anyOf:
    - type: string
    - type: 'null'
    default: null
  skip_md5:
    description: Check sizes but no checksums.
    type: boolean
    default: false
  stall_timeout:
    description: Reconnect when a download is silent this long.
    type: number
    exclusiveMinimum: 0
    maximum: 1000000000.0
    default: 30
  retry_wait:
    description: The first pause before a retry; later ones double.
    type: number
    exclusiveMinimum: 0
    maximum: 1000000000.0
    default: 1
  outage_timeout:
    description: Give up on a host that sends nothing this long.
    type: number
    exclusiveMinimum: 0
    maximum: 1000000000.0
    default: 180
  adaptive:
    description: Tune the number of connections while running.
    type: boolean
    default: true
  adaptive_mode:
    description: Start with many connections, or with one. climb means topdown.
    enum:
    - bottomup
    - climb
    - topdown
    default: topdown
  probe_window:
    description: 'The longest test of speed. Unset: 8, or 5 for bottomup.'
    anyOf:
    - type: number
      exclusiveMinimum: 0
      maximum: 1000000000.0
    - type: 'null'
    default: null
  cc_penalty:
    description: bottomup's cost factor for each connection.
    type: number
    minimum: 1
    maximum: 2
    default: 1.01
  topdown_settle:
    description: The wait before a new number of connections is measured.
    type: number
    minimum: 0
    default: 1.5
  topdown_threshold:
    description: The gain in speed needed to halve the connections again.
    type: number
    minimum: 0
    default: 0.1
  exploit_reprobe_s:
    description: How often the speed is checked, once it is tuned.
    type: number
    exclusiveMinimum: 0
    maximum: 1000000000.0
    default: 20
  exploit_redo:
    description: Tune again when the speed has fallen by this share.
    type: number
    exclusiveMinimum: 0
    maximum: 1
    default: 0.35
  user_agent:
    description: The name under which requests are sent.
    type: string
    pattern: ^[ -~]+$
  ncbi_email:
    description: A contact address to send to NCBI's E-utilities.
    anyOf:
    - type: string
    - type: 'null'
    default: null
  lookup_timeout:
    description: Repeat a look-up that is silent this long.
    type: number
    exclusiveMinimum: 0
    maximum: 1000000000.0
    default: 90
  ena_api_url:
    description: ENA's portal API.
    type: string
    pattern: ^https?://[^/\s]+\S*$
    default: https://www.ebi.ac.uk/ena/portal/api
  ena_files_url:
    description: ENA's file host.
    type: string
    pattern: ^https?://[^/\s]+\S*$
    default: https://ftp.sra.ebi.ac.uk
  ena_ftp_url:
    description: ENA's file host, by FTP.
    type: string
    pattern: ^ftp://[^/\s]+\S*$
    default: ftp://ftp.sra.ebi.ac.uk
  eutils_url:
    description: NCBI's E-utilities.
    type: string
    pattern: ^https?://[^/\s]+\S*$
    default: https://eutils.ncbi.nlm.nih.gov/entrez/eutils
  sdl_url:
    description: NCBI's data locator.
    type: string
    pattern: ^https?://[^/\s]+\S*$
    default: https://locate.ncbi.nlm.nih.gov/sdl/2
  geo_url:
    description: GEO's download host.
    type: string
    pattern: ^https?://[^/\s]+\S*$
    default: https://ftp.ncbi.nlm.nih.gov/geo
  gsa_url:
    description: GSA's site.
    type: string
    pattern: ^https?://[^/\s]+\S*$
    default: https://ngdc.cncb.ac.cn/gsa
  gsa_files_url:
    description: GSA's file host.
    type: string
    pattern: ^https?://[^/\s]+\S*$
    default: https://download.cncb.ac.cn
  gsa_ftp_url:
    description: GSA's file host, by FTP.
    type: string
    pattern: ^ftp://[^/\s]+\S*$
    default: ftp://download.big.ac.cn
  gsa_cloud_url:
    description: GSA's copy on Huawei Cloud.
    type: string
    pattern: ^https?://[^/\s]+\S*$
    default: https://cncb-gsa.obs.cn-north-4.myhuaweicloud.com/data/gsapub
  allow_failures:
    description: Succeed even if accessions failed; fail.log still names them.
    type: boolean
    default: false
anyOf:
- required:
  - accessions
- required:
  - samples
additionalProperties: false
