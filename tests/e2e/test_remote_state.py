"""Scans of states in a GCS emulator and in moto's S3."""

import json
import socket
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from gcp_storage_emulator.server import create_server
from google.cloud import storage
from moto.server import ThreadedMotoServer

from tests.estate import found, labelled, reasons
from tests.terraform.backends.servers import Reply, serving, use_s3

STATE = "prod/default.tfstate"


@dataclass
class Bucket:
    url: str
    put: object
    deny: object
    lock_path: str

    def lock(self, operation, age=timedelta(0)):
        record = {"Operation": operation, "Created": (datetime.now(UTC) - age).isoformat()}
        self.put(self.lock_path, json.dumps(record).encode())


@pytest.fixture
def gcs(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
    forbidden = Reply({"error": {"code": 403, "message": "no storage.objects.list access"}}, 403)
    with create_server("127.0.0.1", port, in_memory=True), serving(lambda _: forbidden) as denier:
        bucket = storage.Client().create_bucket("states")
        yield Bucket(
            "gs://states",
            put=lambda path, data: bucket.blob(path).upload_from_string(data),
            # The emulator enforces no permissions.
            deny=lambda: monkeypatch.setenv("STORAGE_EMULATOR_HOST", denier.url),
            lock_path="prod/default.tflock",
        )


@pytest.fixture
def s3(monkeypatch, tmp_path):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    use_s3(monkeypatch, url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    client = boto3.client("s3", endpoint_url=url, region_name="us-east-1")
    # moto's buckets outlive its server.
    name = f"states-{abs(hash(tmp_path))}"
    client.create_bucket(Bucket=name)
    refusal = {"Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": f"arn:aws:s3:::{name}/*"}
    yield Bucket(
        f"s3://{name}",
        put=lambda path, data: client.put_object(Bucket=name, Key=path, Body=data),
        deny=lambda: client.put_bucket_policy(Bucket=name, Policy=json.dumps({"Statement": [refusal]})),
        lock_path=f"{STATE}.tflock",
    )
    server.stop()


@pytest.fixture(params=["gcs", "s3"])
def bucket(request):
    return request.getfixturevalue(request.param)


def test_the_command_line_finds_drift_across_a_glob_of_workspaces(estate, bucket, driftd):
    del estate.world[estate.vm("gone")]
    bucket.put(STATE, estate.save().read_bytes())
    bucket.put(f"env:/dev/{STATE}", estate.save(lineage="dev", resources=[]).read_bytes())
    bucket.put("prod/notes.txt", b"not a state")
    run = driftd(*estate.arguments(f"{bucket.url}/**/*.tfstate"), "--format=json")
    assert [state["source"] for state in run.report["states"]] == [
        f"{bucket.url}/{p}{STATE}" for p in ("env:/dev/", "")
    ]
    assert [(f["check"], f["source"]) for f in run.report["findings"]] == [
        ("resource-missing", f"{bucket.url}/{STATE}")
    ]
    assert (run.code, run.report["gaps"]) == (1, [])


def test_only_an_applys_lock_holds_findings_back(estate, bucket):
    del estate.world[estate.vm("gone")]
    estate.template("orphan", managed=False)
    bucket.put(STATE, estate.save().read_bytes())

    bucket.lock("OperationTypePlan")
    report = estate.scan(f"{bucket.url}/prod/")
    assert (found(report), report.gaps) == ([("resource-missing", "gone"), ("template-orphaned", "orphan")], ())

    bucket.lock("OperationTypeApply")
    report = estate.scan(f"{bucket.url}/prod/")
    assert [(f.check, f.status) for f in report.findings] == [("resource-missing", "provisional")]
    assert (reasons(report), report.exit_code()) == (["state-busy"], 2)


def test_a_lock_that_holds_nothing_back_is_a_gap_only_after_an_hour(estate, bucket):
    estate.vm("vm")
    bucket.put(STATE, estate.save().read_bytes())
    bucket.lock("OperationTypeApply")
    assert estate.scan(bucket.url).exit_code() == 0
    bucket.lock("OperationTypeApply", timedelta(minutes=61))
    assert "force-unlock" in estate.scan(bucket.url).gaps[0].message


def test_a_state_replaced_during_the_scan_is_read_again(estate, bucket):
    vm = estate.vm("vm", env="old")
    bucket.put(STATE, estate.save().read_bytes())
    estate.world[vm]["labels"] = {"env": "new"}
    estate.attributes(vm).update(labelled(env="new"))
    applied = [estate.save(serial=2).read_bytes()]
    estate.sim.on_request = lambda *_: applied and bucket.put(STATE, applied.pop())
    report = estate.scan(bucket.url, compute={"concurrency": 1})
    assert (found(report), report.gaps, report.states[0].serial) == ([], (), 2)


def test_a_state_that_keeps_changing_is_provisional(estate, bucket):
    del estate.world[estate.vm("gone")]
    bucket.put(STATE, estate.save().read_bytes())
    estate.sim.on_request = lambda *_: bucket.put(STATE, estate.save(serial=len(estate.sim.requests) + 2).read_bytes())
    report = estate.scan(bucket.url, compute={"concurrency": 1})
    assert ([f.status for f in report.findings], reasons(report)) == (["provisional"], ["state-busy"])


def test_a_denied_bucket_is_a_gap_that_withholds_only_orphans(estate, bucket):
    del estate.world[estate.vm("gone")]
    estate.template("orphan", managed=False)
    bucket.put(STATE, estate.save(lineage="other", resources=[]).read_bytes())
    bucket.deny()
    report = estate.scan(estate.save(), bucket.url)
    assert (found(report), reasons(report)) == ([("resource-missing", "gone")], ["state-unreadable"])
    assert "was denied (HTTP 403)" in report.gaps[0].message
    assert report.exit_code() == 2


def test_a_token_from_the_environment_reaches_the_server_and_not_the_report(estate, driftd, monkeypatch):
    estate.vm("vm")
    state, config = estate.save().read_bytes(), estate.folder / "config.yaml"
    monkeypatch.setenv("STATE_TOKEN", "hunter2")
    with serving(lambda request: Reply(state, 200 if request.headers["Private-Token"] == "hunter2" else 401)) as server:
        source = {"source": f"{server.url}/shop?key=hunter2", "headers_from_env": {"Private-Token": "STATE_TOKEN"}}
        config.write_text(json.dumps({"states": [source]}))
        run = driftd("scan", "--config", config, "--endpoint", estate.sim.url, "--format=json")
    assert (run.code, run.report["states"][0]["source"]) == (0, f"{server.url}/shop")
    assert "hunter2" not in run.out + run.err
