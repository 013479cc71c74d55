#!/usr/bin/env bash
# Usage: sandbox.sh COMMAND... Runs the command beside a one-node Slurm, in a network that has only
# loopback. Slurm and its jobs end with the command. Needs install.sh, and root or sudo.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")

if (($$ != 1)); then
    root=()
    ((EUID == 0)) || root=(sudo --non-interactive --preserve-env env "PATH=$PATH" "HOME=$HOME")
    exec "${root[@]}" unshare --net --mount --uts --pid --mount-proc --kill-child \
        bash "$0" "$(id -un)" "$@"
fi
user=$1
shift
export PATH=$PATH:/usr/sbin
unset "${!SLURM_@}" {http,https,ftp,all,no}_proxy {HTTP,HTTPS,FTP,ALL,NO}_PROXY

hostname localhost
ip link set lo up
# Slurm resolves names with AI_ADDRCONFIG, which wants an address besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

# Everything lies where Slurm looks by default, since Snakemake's plugin drops SLURM_CONF.
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs -o mode=755 tmpfs /etc/slurm
mkdir -p /run/{munge,slurm/{state,spool,database,logs}}
install -m 644 "$here/slurm.conf" /etc/slurm
install -m 600 "$here/slurmdbd.conf" /etc/slurm
install -m 755 "$here/cut-off.sh" /etc/slurm

start() {
    "$@" >"/run/slurm/logs/$1" 2>&1 </dev/null &
}

await() {
    local deadline=$((SECONDS + 120))
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            tail /run/slurm/logs/* >&2
            echo "Slurm did not start: '$*' still fails" >&2
            exit 1
        fi
        sleep 0.2
    done
}

is_idle() {
    [[ $(sinfo --noheader --format %T) == idle ]]
}

mungekey --create --keyfile /run/munge/key
start munged --foreground --force --key-file /run/munge/key --seed-file /run/munge/seed
database=(--no-defaults --user=root --datadir=/run/slurm/database)
mariadb-install-db "${database[@]}" --skip-test-db >/run/slurm/logs/mariadb-install-db 2>&1
start mariadbd "${database[@]}" --socket=/run/slurm/database.sock --skip-grant-tables
await munge --no-input
await test -S /run/slurm/database.sock

start slurmdbd -D
await sacctmgr list cluster
{
    sacctmgr --immediate add cluster sandbox
    sacctmgr --immediate add account my-account
    sacctmgr --immediate add user "$user" account=my-account
} >/run/slurm/logs/sacctmgr
start slurmctld -D
start slurmd -D
await is_idle

# Not exec: this shell is process 1, and must stay to reap orphans.
ADAPTISEQ_WF_SLURM=1 setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups "$@"
exit
