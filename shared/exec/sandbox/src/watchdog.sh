# shellcheck shell=sh
# Reads a process group's id, waits for its input to close, then kills that group and, given a
# mark as $1, every process that carries it.
read -r group
read -r _
[ -n "$group" ] && kill -s KILL -- "-$group"
[ -n "$1" ] || exit 0

# A process may fork while it is being found, so look until nothing changes.
before=
for _ in 1 2 3 4 5 6 7 8 9 10; do
    marked=$(grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits)
    [ "$marked" = "$before" ] && break
    for file in $marked; do
        file=${file#/proc/}
        kill -s KILL "${file%/limits}"
    done
    before=$marked
done
