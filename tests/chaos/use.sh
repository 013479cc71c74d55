# The user's step, in every way of running: use.sh TASK NAME FILE...
# It keeps a copy of the files in calls/, and its result is the name of that copy.
set -e
task=$1 name=$2
shift 2
call=$(mktemp -d "$HOME/calls/XXXXXX")
echo "$task $name $*" > "$call/begun"
if [ -n "${CHAOS_GATE:-}" ]; then
    before=$(cksum "$@" || true)
    while [ -e "$CHAOS_GATE" ]; do sleep 0.05; done
    [ "$before" = "$(cksum "$@")" ] || : > "$call/disturbed"
fi
[ ! -e "$HOME/fails/$name" ]
cp -L "$@" "$call"
: > "$call/done"
echo "${call##*/}" > "${CHAOS_RESULT:-$HOME/results/$task/$name}"
