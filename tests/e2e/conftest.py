from datetime import UTC, datetime, timedelta

import pytest

from driftd.sim import Simulator
from driftd.sim.compute.paths import ROOT
from scripts.generate.catalog.probe import NEWEST, OLDEST, probe
from tests.e2e.oracle import CheckedTerraform

PUBLIC_IMAGES = {
    "projects/debian-cloud/global/images/debian-12-bookworm-v20260101": "debian-12",
    "projects/ubuntu-os-cloud/global/images/ubuntu-1804-bionic-v20200521": "ubuntu-1804-lts",
}


def public_images():
    return {
        path: {"name": path.rpartition("/")[2], "selfLink": ROOT + path, "family": family, "diskSizeGb": "10"}
        for path, family in PUBLIC_IMAGES.items()
    }


@pytest.fixture
def sim():
    """A cloud with only Google's images. Its clock is a day slow, since a new template is never called an orphan."""
    with Simulator(public_images(), clock=lambda: datetime.now(UTC) - timedelta(days=1)) as simulator:
        yield simulator


@pytest.fixture
def terraform(sim, tmp_path):
    return CheckedTerraform(sim, tmp_path)


@pytest.fixture(scope="session")
def probes(tmp_path_factory):
    """Probing is slow, so the tests that use this share the xdist group "catalog"."""
    return {version: probe(version, tmp_path_factory.mktemp("probe")) for version in (NEWEST, OLDEST)}
