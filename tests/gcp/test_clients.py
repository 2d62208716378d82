import subprocess
import sys
from contextlib import closing

from google.auth.exceptions import TransportError

from driftd import Config
from driftd.engine.pipeline import Scanner
from driftd.engine.scope import ScanScope
from driftd.gcp import credentials, transport
from tests.estate import QUICK, Timeline
from tests.gcp.google_servers import google_on_loopback


def test_one_client_loads_alone_and_the_package_stays_whole():
    code = (
        "import sys; from driftd.gcp.package import *; skip_package_init(); disks = client_class('RegionDisks');"
        "assert 'google.cloud.compute_v1.services.routers' not in sys.modules;"
        "from google.cloud import compute_v1; from google.cloud.compute_v1 import RoutersClient;"
        "print(compute_v1.RegionDisksClient is disks, RoutersClient.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True RoutersClient\n"


def test_a_program_that_imports_driftd_gets_the_real_package_in_every_thread(estate):
    estate.vm("vm")
    code = f"""
import sys, driftd
from concurrent.futures import ThreadPoolExecutor
assert driftd.scan(driftd.Config(states=[{str(estate.save())!r}], compute={{"endpoint": {estate.sim.url!r}}})).complete
assert "RoutersClient" in vars(sys.modules["google.cloud.compute_v1"])
from google.cloud import compute_v1
print(set(ThreadPoolExecutor(4).map(lambda _: compute_v1.RoutersClient.__name__, range(4))))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'RoutersClient'}\n"


def scanner_of(estate, url):
    return closing(Scanner(Config(states=[str(estate.save())], compute={"endpoint": url, **QUICK}), None))


def scan(scanner):
    return scanner.run(ScanScope.of(scanner.config), now=Timeline.START).report


def test_clients_are_kept_between_scans(estate, monkeypatch):
    estate.vm("vm")
    made, hook = [], transport.hook
    monkeypatch.setattr(transport, "hook", lambda new, *rest: made.append(type(new).__name__) or hook(new, *rest))
    with scanner_of(estate, estate.sim.url) as scanner:
        assert scan(scanner).complete == scan(scanner).complete is True
    assert sorted(made) == ["InstanceTemplatesClient", "InstancesClient"]


def test_credentials_that_appear_later_are_used_by_the_next_scan(estate, monkeypatch, tmp_path):
    with google_on_loopback(estate, monkeypatch) as google, scanner_of(estate, google.server.url) as scanner:
        with monkeypatch.context() as patched:
            patched.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "not-mounted-yet"))
            assert (scan(scanner).complete, google.server.requests) == (False, [])
        scan(scanner)
    assert google.sent("Authorization") == {"Bearer dummy-token"}


def test_a_network_error_in_the_search_for_credentials_lasts_one_scan(estate, monkeypatch):
    def unreachable(_):
        raise TransportError

    estate.vm("vm")
    with scanner_of(estate, estate.sim.url) as scanner:
        with monkeypatch.context() as patched:
            patched.setattr(credentials, "find_credentials", unreachable)
            assert not scan(scanner).complete
        assert scan(scanner).complete
