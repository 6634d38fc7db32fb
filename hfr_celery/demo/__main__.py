"""The demo's lab as a lasting process, for the compose stack's `demo` profile."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from hfr_celery.config.environment import secret
from hfr_celery.demo.scene import demo_lab
from hfr_celery.simulator.loop import LOOPBACK


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--address", default=LOOPBACK, show_default=True, help="Where it listens, and where HFR finds it.")
@click.option("--port", type=click.IntRange(1, 65535), required=True, help="The simulated GitHub's port.")
def main(folder: Path, address: str, port: int) -> None:
    """Serve the simulated lab, and write HFR's files for it into FOLDER.

    Its GitHub accepts the token in GITHUB_PAT or GITHUB_PAT_FILE.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        demo_lab(folder, address=address, github_port=port, token=secret("GITHUB_PAT")) as lab,
    ):
        click.echo(f"The simulated GitHub is at {lab.github.url}, with the repository {lab.github.repo}.")
        signal.pause()


if __name__ == "__main__":
    main()
