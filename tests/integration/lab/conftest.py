import pytest

from tests.integration.campaigns.conftest import make_engine  # noqa: F401


@pytest.fixture
def make_lab(make_engine, tmp_path):  # noqa: F811
    """An engine, not yet started, whose testbeds are the given short topologies. Each has a lock of its own."""

    def make(topologies, **options):
        engine = make_engine((), **options)
        for name, topology in topologies.items():
            lock = {"lock": str(tmp_path / "locks" / name)} if "host" in topology else {}
            engine.site.write(f"topologies/{name}.yaml", {"node": "board", **lock, **topology})
        return engine

    return make
