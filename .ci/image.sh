#!/usr/bin/env bash
# Builds the image localhost/adaptiseq-wf, then downloads and converts a run in it, from the
# stand-in archive. Needs buildah. Any arguments go to `buildah build`.
set -euo pipefail
cd "$(dirname "$0")/.."

image=localhost/adaptiseq-wf
buildah build --file Containerfile --tag "$image" "$@" .
container=$(buildah from --pull-never "$image")
trap 'buildah rm "$container" >/dev/null' EXIT

# Nextflow and Apptainer run a task under a uid that has no account and no home in the image.
inside() {
    buildah run --user 54321:54321 --env HOME=/nonexistent --workingdir /tmp "$container" -- "$@"
}

inside bash -ec 'adaptiseq-wf --version; ps --version; test -s /etc/ssl/certs/ca-certificates.crt'
inside /opt/adaptiseq-wf/bin/python - <<'PYTHON'
import gzip
import os
import subprocess
from pathlib import Path

from adaptiseq_wf.fastq.sratools import OFFLINE
from adaptiseq_wf.testing import Archive

# Without these settings, sra-tools use the network even for a local file.
os.environ["NCBI_SETTINGS"] = str(OFFLINE)
with Archive() as archive:
    run = archive.add_run("SRR0000001", ena="no-fastq")
    command = ["adaptiseq-wf", "-i", "SRR0000001", "-g", "-o", "reads"]
    subprocess.run(command, env=os.environ | archive.environ, check=True)
for mate in (1, 2):
    lines = gzip.decompress(Path(f"reads/SRR0000001_{mate}.fastq.gz").read_bytes()).splitlines()
    assert len(lines) == 4 * run.spots > 0
print(f"The image converted {run.spots} pairs of reads.")
PYTHON
