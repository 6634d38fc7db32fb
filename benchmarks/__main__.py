import argparse
import shlex
import sys

from benchmarks import (
    applying,
    board,
    campaigns,
    commands,
    endurance,
    findings,
    forecast,
    result_files,
    sizes,
    slow_github,
    steps,
    troubled,
)

FOR_ANY_MANAGER = {
    "bad_week": campaigns.bad_week,
    "handover": campaigns.handover,
    "steady": campaigns.steady,
    "scale": campaigns.scale,
}
ALL = FOR_ANY_MANAGER | {
    "troubled": troubled.figures,
    "idle": campaigns.idle,
    "sizes": sizes.figures,
    "commands": commands.figures,
    "apply": applying.apply_figures,
    "kept": applying.kept_figures,
    "board": board.figures,
    "forecast": forecast.figures,
    "steps": steps.figures,
    "result_files": result_files.figures,
    "findings": findings.figures,
    "slow_github": slow_github.figures,
    "endurance": endurance.figures,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Exits 1 if a figure misses its target.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(ALL)}; default: all")
parser.add_argument(
    "--manager",
    type=shlex.split,
    help=f"another manager's command, with absolute paths, to run in place of `hfr run`: {', '.join(FOR_ANY_MANAGER)}",
)
options = parser.parse_args()
known = FOR_ANY_MANAGER if options.manager else ALL
if unknown := set(options.names) - set(known):
    parser.error(f"no such benchmark: {', '.join(unknown)}")
misses = 0
for name in options.names or known:
    print(f"\n{name}", flush=True)
    for figure in known[name](options.manager) if options.manager else known[name]():
        print(f"  {figure}", flush=True)
        misses += figure.misses
sys.exit(bool(misses))
