import argparse
import sys
from multiprocessing import Pool

from tests.campaign_simulation.invariants import play


def violation(seed):
    try:
        play(seed)
    except Exception as error:
        return f"seed {seed}: {error!r}"
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.campaign_simulation")
    parser.add_argument("--campaigns", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with Pool() as pool:
        seeds = range(options.first_seed, options.first_seed + options.campaigns)
        violations = list(filter(None, pool.imap(violation, seeds, chunksize=50)))
    print(*violations, f"{options.campaigns} campaigns, {len(violations)} with a violation", sep="\n")
    sys.exit(bool(violations))
