"""The lab's reservation protocol, as shell commands."""

import os
import shlex
from collections.abc import Sequence

DIRECTORY = "/tmp/reservation_dir"
RECORD_END = b"\0"
_MARK = b"hfr/"

# Builtins only, so that it forks nothing on a machine that is measuring traffic. `read` is its sleep, and ends it
# when the connection closes. It reports each change, and every 3 s in any case, so that silence means trouble.
_WATCH = (
    f"shopt -s nullglob dotglob; d={DIRECTORY}; told=; n=0; while :; do "
    'if [[ -e $d || -L $d ]]; then f=("$d"/*); f=("${f[@]:0:20}"); printf -v now %s/ reserved "${f[@]##*/}"; '
    "else now=free/; fi; "
    'if [[ $now == "$told" ]] && ((++n < 30)); then :; else printf "\\0hfr/%s\\0" "$now" || exit; told=$now n=0; fi; '
    "read -r -t 0.1 _; (($? > 128)) || exit; done"
)
WATCH = f"exec bash -c {shlex.quote(_WATCH)}"


def is_report(record: bytes) -> bool:
    """Login scripts may print things of their own."""
    return record.startswith(_MARK)


def files_in(report: bytes) -> list[bytes] | None:
    """The names in the reservation directory; None if there is no directory."""
    state, *files, _ = report.removeprefix(_MARK).split(b"/")
    return files if state == b"reserved" else None


def reserve(file: str) -> bytes:
    """Losing the machine to somebody quicker is no failure."""
    path = shlex.quote(f"{DIRECTORY}/{file}")
    return f"if mkdir {DIRECTORY}; then touch {path}; else test -e {DIRECTORY}; fi".encode()


def remove(files: Sequence[bytes]) -> bytes:
    """Removing a file is also the check that it is still there, and rmdir spares whatever else has come since."""
    paths = [shlex.quote(f"{DIRECTORY}/{os.fsdecode(file)}") for file in files]
    return os.fsencode(" && ".join([*(f"rm -r {path} </dev/null" for path in paths), f"rmdir {DIRECTORY}"]))
