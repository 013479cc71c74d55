#!/usr/bin/env bash
# Runs all of tests/slurm side by side on one Slurm. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The sandbox has no network, so the environment for --use-conda is built first.
if command -v conda >/dev/null; then
    project=$(mktemp -d)
    trap 'rm -rf "$project"' EXIT
    snakemake --snakefile workflow/Snakefile --directory "$project" --cores 1 --quiet all \
        --use-conda --conda-create-envs-only --conda-prefix "$PWD/.venv/slurm-conda" \
        --config 'accessions=[]'
fi

bash .ci/slurm/sandbox.sh pytest tests/slurm --numprocesses 8 --dist worksteal --timeout 1200 "$@"
