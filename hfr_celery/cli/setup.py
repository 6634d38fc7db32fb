"""`hfr init`, `hfr schema` and `hfr completion`."""

from pathlib import Path

import click

from hfr_celery.cli import options
from hfr_celery.cli.output import json_bytes, print_json, say
from hfr_celery.errors import InputError

_STARTER = Path(__file__).parent.parent / "starter"
_FILE_KINDS = ("settings", "plan", "topology", "testcase", "descriptor", "waivers")


@click.command()
@click.argument("folder", type=options.FILE, default=".")
def init_command(folder: Path) -> None:
    """Write starter files, which run as they are.

    There are settings, a plan with an experiment, and examples of topology files and of two workflows: one for which
    HFR reserves a testbed, and one that reserves its own. No existing file is replaced.

    \b
    Examples:
      hfr init my-lab && cd my-lab && hfr run
    """
    from hfr_celery.config.schemas import schema_of

    files = {path.relative_to(_STARTER): path.read_bytes() for path in sorted(_STARTER.rglob("*")) if path.is_file()}
    files |= {Path("schemas", f"{kind}.json"): json_bytes(schema_of(kind)) + b"\n" for kind in _FILE_KINDS}
    if taken := [str(folder / name) for name in files if (folder / name).exists()]:
        raise InputError(f"nothing was written, because these exist already: {', '.join(taken)}")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        say(f"wrote {folder / name}")
    say("\nIn that folder, `hfr run` runs the first experiment. run_conf.yaml says how to go on from there.")


@click.command()
@click.argument("kind", type=options.one_of(_FILE_KINDS))
def schema_command(kind: str) -> None:
    """Print the JSON Schema of one kind of file.

    \b
    Examples:
      hfr schema plan > plan.json
    """
    from hfr_celery.config.schemas import schema_of

    print_json(schema_of(kind))


@click.command()
@click.argument("shell", type=options.one_of(("bash", "zsh", "fish")))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script that completes hfr's commands in a shell.

    \b
    Examples:
      hfr completion bash > ~/.local/share/bash-completion/completions/hfr
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "hfr", "_HFR_COMPLETE", f"{shell}_source")
