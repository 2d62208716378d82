"""The image runs the pods that the chart and the manifests describe, as a user other than root."""

import json
import os
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from driftd import __version__
from driftd.sim import Fault, Simulator
from scripts.generate import manifests
from tests.e2e.background import answers, background, free_ports, run
from tests.e2e.chart import kustomize, pod_template, render
from tests.e2e.image import Image, contained
from tests.estate import QUICK, Estate, labelled

pytestmark = pytest.mark.xdist_group("image")

ENFORCE = {"remediation": {"mode": "enforce", "actions": ["restore-labels"], "match": ["*"], "grace": "0s"}}


@contextmanager
def public_folder():
    """Unlike pytest's own, one that the pod's user can enter."""
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)
    os.umask(umask)


@pytest.fixture(scope="module")
def image():
    if os.geteuid() != 0:
        pytest.skip("Only root can give the pod's volumes to its user")
    with public_folder() as folder:
        yield (built := Image(folder))
        built.remove()


@pytest.fixture
def drifted():
    with public_folder() as folder, Simulator() as simulator:
        estate = Estate(simulator, folder)
        estate.world[estate.vm("web", env="prod")]["labels"] = {"env": "dev"}
        yield estate
        assert not (folder / "guard" / "refused").exists()


@contextmanager
def serving(command, folder):
    """The daemon would outlive a buildah that was killed."""
    with background(command, folder / "daemon.log") as daemon:
        try:
            yield daemon
        finally:
            if daemon.popen.poll() is None:
                os.kill(contained(daemon.popen.pid), signal.SIGKILL)
                daemon.popen.wait(60)


def settings(estate):
    states = [{"source": str(estate.save()), "ignore_changes_known": True}]
    return {"states": states, "compute": {"endpoint": estate.sim.url, **QUICK}}


def test_the_image_runs_the_demo_as_its_own_user_and_compiles_nothing(image, drifted):
    user = run(*image.command(drifted.folder, {}), "python", "-c", "import os; print(os.getuid(), os.getgid())")
    assert user.stdout == "65532 65532\n"
    assert image.settings["Labels"]["org.opencontainers.image.version"] == __version__
    result = run(*image.driftd(drifted.folder, {"PYTHONVERBOSE": "1"}), "demo")
    assert "target-pool-still-attached" in result.stdout
    assert "no temporary folder can be written here" in result.stdout
    loaded = [line for line in result.stderr.splitlines() if "code object from" in line and "/opt/driftd/" in line]
    assert any("compute_v1" in line for line in loaded)
    assert [line for line in loaded if not line.endswith(".pyc'")] == []


def test_the_daemon_runs_as_the_chart_renders_it_with_a_baseline_and_takes_an_ack_with_no_flags(image, drifted, driftd):
    [port], baseline = free_ports(1), drifted.folder / "accepted.json"
    assert driftd(*drifted.arguments(), "--write-baseline", baseline).code == 0
    drifted.world[drifted.vm("new", env="prod")]["labels"] = {"env": "dev"}
    config = settings(drifted) | {"schedule": {"interval": "1s"}}
    rendered = render(config=config, baseline=baseline.read_text(), listen={"host": "127.0.0.1", "port": port})
    spec = pod_template(rendered["Deployment"])["spec"]
    [container] = spec["containers"]
    url = f"http://127.0.0.1:{container['ports'][0]['containerPort']}"
    in_pod = image.pod(spec, rendered["ConfigMap"], drifted.folder)

    def findings(status):
        report = requests.get(f"{url}/api/v1/report", timeout=30).json()
        return [each["id"] for each in report["findings"] if each["status"] == status]

    with serving([*in_pod, *container["args"]], drifted.folder) as daemon:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            daemon.until(lambda probe=probe: answers(url + container[probe]["httpGet"]["path"]))
        [finding] = findings("open")
        assert len(findings("ignored")) == 1
        assert (drifted.folder / "ledger" / "ledger.db").stat().st_uid == 65532

        drifted.resources[1]["instances"][0]["attributes"] |= labelled(env="dev")
        drifted.save("refreshed", serial=2).replace(config["states"][0]["source"])
        assert daemon.until(lambda: findings("absorbed")) == [finding]
        run(*in_pod, "ack", finding)
        daemon.until(lambda: not findings("absorbed"))

        os.kill(contained(daemon.popen.pid), signal.SIGTERM)
        assert daemon.popen.wait(60) == 0


def test_the_pod_repairs_and_takes_journal_and_undo_with_no_flags(image, drifted):
    [port], [vm] = free_ports(1), [path for path in drifted.world if path.endswith("/instances/web")]
    rendered = render(config=settings(drifted) | ENFORCE, listen={"host": "127.0.0.1", "port": port})
    spec = pod_template(rendered["Deployment"])["spec"]
    in_pod, ledger = image.pod(spec, rendered["ConfigMap"], drifted.folder), drifted.folder / "ledger" / "ledger.db"

    with serving([*in_pod, *spec["containers"][0]["args"]], drifted.folder) as daemon:
        daemon.until(lambda: answers(f"http://127.0.0.1:{port}/readyz"))
        assert drifted.world[vm]["labels"] == {"env": "prod"}

        # As the kubelet does when it applies fsGroup to a volume.
        for file in ledger.parent.iterdir():
            file.chmod(0o660)
        [entry] = json.loads(run(*in_pod, "journal", "--format=json").stdout)["actions"]
        run(*in_pod, "undo", entry["id"], "--yes")
        assert ledger.stat().st_mode & 0o777 == 0o600
        assert drifted.world[vm]["labels"] == {"env": "dev"}


def test_the_cronjob_succeeds_on_drift_never_repairs_and_fails_once_on_a_gap(image, drifted, tmp_path):
    copy = shutil.copytree(manifests.FOLDER, tmp_path / "kubernetes")
    (copy / "base" / "config.yaml").write_text(json.dumps(settings(drifted) | ENFORCE))
    rendered = kustomize(copy / "cronjob")
    spec = pod_template(rendered["CronJob"])["spec"]
    command = [*image.pod(spec, rendered["ConfigMap"], drifted.folder), *spec["containers"][0]["args"]]

    assert [each["check"] for each in json.loads(run(*command).stdout)["findings"]] == ["label-drift"]
    assert [request for request in drifted.sim.requests if request.is_write] == []
    drifted.sim.faults.append(Fault("permission-denied"))
    assert json.loads(run(*command, expect=2).stdout)["complete"] is False
    assert (spec["restartPolicy"], rendered["CronJob"]["spec"]["jobTemplate"]["spec"]["backoffLimit"]) == ("Never", 0)
