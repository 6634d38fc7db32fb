from tests.integration.web.fixtures import api, engine

__all__ = ["api", "engine"]
