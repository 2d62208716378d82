import json
from pathlib import Path

import pytest
import requests

from driftd.sim import Simulator

BROAD = Path(__file__).parents[1] / "cases" / "broad" / "world.json"


class Api(requests.Session):
    """Takes paths below `projects/acme-shop/`, or from `projects/` or `locations/` on."""

    def __init__(self, sim):
        super().__init__()
        self.trust_env = False
        self.root = sim.url

    def request(self, method, url, *, version="v1", timeout=30, **options):
        path = url if url.startswith(("projects/", "locations/")) else f"projects/acme-shop/{url}"
        return super().request(method, f"{self.root}/compute/{version}/{path}", timeout=timeout, **options)

    def read(self, path, **query):
        response = self.get(path, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def write(self, path, body=None, method="POST", **query):
        response = self.request(method, path, json=body, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, method, path, body=None, **query):
        response = self.request(method, path, json=body, params=query)
        return response.status_code, response.json()["error"]["errors"][0]["reason"]

    def pages(self, path, method="GET", **query):
        pages = [self.request(method, path, params=query).json()]
        while token := pages[-1].get("nextPageToken"):
            pages.append(self.request(method, path, params=query | {"pageToken": token}).json())
        return pages

    def names(self, collection):
        """What an aggregated list holds, over all of its pages."""
        scopes = [scoped for page in self.pages(f"aggregated/{collection}") for scoped in page["items"].values()]
        return [item["name"] for scoped in scopes for item in scoped.get(collection, [])]


@pytest.fixture
def sim():
    with Simulator(json.loads(BROAD.read_text())) as simulator:
        yield simulator


@pytest.fixture
def api(sim):
    with Api(sim) as session:
        yield session
