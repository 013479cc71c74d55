#!/bin/sh
# The partition `compute` has no network: its jobs get a proxy that nothing listens at.
if [ "$SLURM_JOB_PARTITION" = compute ]; then
    echo "export http_proxy=http://127.0.0.1:1"
    echo "unset no_proxy"
fi
