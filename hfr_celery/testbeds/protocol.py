"""The lab's reservation protocol, as one bash loop on the host that watches the locks and takes HFR's commands.

All but START reaches bash on its standard input, so the login shell, which may be tcsh or fish, has nothing to parse.
"""

import re
from collections.abc import Sequence
from posixpath import dirname
from typing import NamedTuple

from hfr_celery.core.model.lab import USUAL_LOCK

START = "exec bash -c 'IFS= read -r loop && eval \"$loop\"'"
RECORD_END = b"\0"

# Builtins only, so that it forks nothing on a machine that is measuring traffic. The timed `read` is its sleep, and
# ends it when the connection closes. It speaks every 3 s in any case, so that silence means trouble.
_LOOP = r"""
set +eu; shopt -s nullglob dotglob; locks=(); told=(); n=0;
look() { for i in "${!locks[@]}"; do
    d=${locks[i]}; now=free/;
    if [[ -e $d || -L $d ]]; then f=("$d"/*); f=("${f[@]:0:20}"); printf -v now %s/ reserved "${f[@]##*/}"; fi;
    [[ $now == "${told[i]}" ]] || printf '\0hfr/lock/%s/%s\0' "$i" "$now" || exit;
    told[i]=$now;
done; };
while :; do
    ((n++ % 30)) || printf '\0hfr/alive\0' || exit;
    look;
    if read -r -t 0.1 _; then
        line=; until [[ $line ]]; do IFS= read -r line || exit; done; eval "$line";
    elif (($? <= 128)); then exit; fi;
done
"""
LOOP = " ".join(_LOOP.split()).encode() + b"\n"

# A `read` that times out can lose what it has just read, so it gets only empty lines, and one to spare.
_WAKE = b"\n\n"
_UNSAFE = re.compile(rb"[^A-Za-z0-9_./ -]")


class LoopReport(NamedTuple):
    lock: int  # the number under which it is watched
    files: list[bytes] | None  # None if there is no directory


class Answer(NamedTuple):
    command: int  # the number under which it was sent
    failure: str | None


class Alive(NamedTuple):
    pass


def parse(record: bytes) -> LoopReport | Answer | Alive | None:
    """None for what a login script has printed."""
    match record.removesuffix(RECORD_END).split(b"/"):
        case [b"hfr", b"alive"]:
            return Alive()
        case [b"hfr", b"lock", number, state, *files, b""]:
            return LoopReport(int(number), files if state == b"reserved" else None)
        case [b"hfr", b"done", number, status, *said]:
            text = b"/".join(said).decode(errors="replace").strip()
            return Answer(int(number), None if status == b"0" else text or "the command failed")
    return None


def watch(number: int, lock: str) -> bytes:
    return _line(f"locks[{number}]={_quoted(lock.encode())}")


def unwatch(number: int) -> bytes:
    return _line(f"unset 'locks[{number}]'")


def run(number: int, command: str) -> bytes:
    """The command's effect on the locks is reported before its answer."""
    answer = rf"""printf '\0hfr/done/{number}/%s/%s\0' "$status" "${{said:0:300}}" """
    return _line(f"said=$({{ {command}; }} 2>&1 </dev/null); status=$?; look; {answer}")


def reserve(lock: str, file: str, note: str) -> str:
    """Losing the machine to somebody quicker is no failure."""
    parent, directory, path = (_quoted(text.encode()) for text in (dirname(lock), lock, f"{lock}/{file}"))
    sign = f"{_write(note, path)} || [[ -e {path} ]] || ! rmdir {directory}"
    return f"[[ -d {parent} ]] || mkdir -p {parent}; if mkdir {directory}; then {sign}; else [[ -e {directory} ]]; fi"


def rewrite(lock: str, file: str, note: str) -> str:
    path = _quoted(f"{lock}/{file}".encode())
    return f"[[ ! -f {path} ]] || {_write(note, path)}"


def remove(lock: str, files: Sequence[bytes]) -> str:
    """Removing a file is also the check that it is still there, and rmdir spares whatever else has come since."""
    directory = lock.encode()
    rm = "rm -r" if directory == USUAL_LOCK.encode() else "rm"  # a mistyped lock may name a folder with people's work
    return " && ".join([*(f"{rm} {_quoted(directory + b'/' + file)}" for file in files), f"rmdir {_quoted(directory)}"])


def _write(note: str, path: str) -> str:
    return f"printf '%s\\n' {_quoted(note.encode(errors='replace'))} > {path}"


def _line(command: str) -> bytes:
    return _WAKE + command.encode() + b"\n"


def _quoted(text: bytes) -> str:
    """One word of bash, in ASCII and on one line."""
    return "$'" + _UNSAFE.sub(lambda match: b"\\x%02x" % match[0][0], text).decode() + "'"
