"""Files that are found by their place, and not named in any setting."""

from pathlib import Path

_WAIVERS_FILES = ("waivers.yaml", "waivers.yml")


def waivers_beside(plan: Path) -> Path | None:
    return next(filter(Path.is_file, map(plan.with_name, _WAIVERS_FILES)), None)
