#!/usr/bin/env bash
# Installs what sandbox.sh needs from Debian's packages. It starts no service.
set -euo pipefail
((EUID == 0)) || exec sudo bash "$0"

# Only while this script runs, unless the machine has a policy of its own.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    trap 'rm "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$policy"
fi

export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq install --yes --no-install-recommends \
    slurmctld slurmd slurmdbd slurm-client munge mariadb-server iproute2 >/dev/null
