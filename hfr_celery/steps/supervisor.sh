# Runs on another host beside a Run.CliSsh command, and ends all that the command started: when its input closes, or
# when the lease lapses. It gets one order a line, and runs in any POSIX shell.
#
#   command PID     the command's shell, which leads its process group
#   lease SECONDS   for how long the command may go on; answered with "lapsed" if no other lease follows in time
#   ended           the command has ended; answered with "left" if its processes go on, and else by exiting

group_of() { sed -n 's/.*) . [0-9]* \([0-9]*\) .*/\1/p' "/proc/$1/stat"; }

# A daemon leaves the command's group, but on Linux its environment still shows where it came from.
targets() {
    [ -z "$group" ] || echo "-$group"
    for pid in $shell $(grep -l "HFR_STEP=$marker" /proc/[0-9]*/environ | cut -d/ -f3); do
        case $(group_of "$pid") in
            "") ;;
            "$own_group") echo "$pid" ;;  # this server gives its commands no group of their own
            *) echo "-$(group_of "$pid")" ;;
        esac
    done
}

# Fails if no process got the signal.
signal() {
    missed=1
    for target in $(targets | sort -u); do
        kill -s "$1" -- "$target" && missed=0
    done
    return $missed
}

stop() {
    signal TERM || return
    while [ $((looks -= 1)) -ge 0 ]; do
        sleep 0.1 || { sleep 1; looks=$((looks - 9)); }
        signal 0 || return
    done
    signal KILL && signal KILL
}

time_lease() {
    trap 'kill $!; exit' TERM
    sleep "$1" >/dev/null &
    wait $!
    trap '' TERM
    echo lapsed
    stop
}

# The marker is in the command's environment. The grace before SIGKILL is given in tenths of a second.
supervise() {
    marker=$1 looks=$2 shell= group= timer= own_group=$(group_of $$)
    trap '' HUP PIPE
    echo ready
    while read -r order value; do
        [ -z "$group" ] || kill -s 0 -- "-$group" || group=  # the id of an empty group may be given out again
        case $order in
            command) shell=$value group=$value ;;
            lease) [ -z "$timer" ] || kill "$timer"; time_lease "$value" & timer=$! ;;
            ended) shell=; signal 0 || break; echo left ;;
        esac
    done
    [ -z "$timer" ] || kill "$timer"
    stop
    exit
}
