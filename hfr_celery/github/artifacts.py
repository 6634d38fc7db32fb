"""A workflow run's artifacts."""

import msgspec

from hfr_celery.github.errors import UnavailableError
from hfr_celery.github.transport import Transport, decoded


class Artifact(msgspec.Struct):
    id: int
    name: str
    expired: bool = False


class _Page(msgspec.Struct):
    artifacts: list[Artifact]


def artifacts_of(transport: Transport, github_id: int) -> list[Artifact]:
    """By name. A run that was re-run on GitHub can list a name twice, and then the newer one counts."""
    pages = transport.pages(f"/actions/runs/{github_id}/artifacts")
    listed = sorted((each for page in pages for each in decoded(page, _Page).artifacts), key=lambda a: (a.name, a.id))
    return list({artifact.name: artifact for artifact in listed}.values())


def download_address(transport: Transport, artifact: Artifact) -> str:
    """It is on another host, needs no token, and lasts a minute."""
    reply = transport.request("GET", f"/actions/artifacts/{artifact.id}/zip", allow_redirects=False)
    with reply:
        if not reply.is_redirect:
            raise UnavailableError(f"GitHub answered {reply.status_code} in place of the artifact's address")
        return reply.headers["Location"]
