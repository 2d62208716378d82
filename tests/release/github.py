"""What the tests of the action share: a bucket for its ledger, and the files that a runner gives a step."""

import json
import re
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import parse_qs, urlsplit

import yaml

from scripts import action
from scripts.generate import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
EXAMPLES = ROOT / "deploy" / "github"
LEDGER = "gs://ledgers/ledger.db"


class _Bucket(BaseHTTPRequestHandler):
    """It holds one object. The storage emulator would not do, since it ignores preconditions."""

    def do_GET(self):
        bucket = self.server
        if bucket.refusal or not bucket.generation:
            return self._reply(bucket.refusal or 404)
        return self._reply(200, bucket.content)

    def do_POST(self):
        bucket, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        bucket.before_write()
        wanted = parse_qs(urlsplit(self.path).query).get("ifGenerationMatch", [bucket.generation])
        if int(wanted[0]) != bucket.generation:
            return self._reply(412)
        boundary = re.search(r'boundary="(.*)"', self.headers["Content-Type"])[1]
        bucket.content = body.split(f"\r\n--{boundary}".encode())[1].partition(b"\r\n\r\n")[2]
        bucket.generation += 1
        return self._reply(200, json.dumps({"generation": str(bucket.generation)}).encode())

    def _reply(self, status, body=b"{}"):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Goog-Generation", str(self.server.generation))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running_bucket():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Bucket) as bucket:
        bucket.content, bucket.generation, bucket.refusal, bucket.before_write = b"", 0, None, lambda: None
        bucket.url = f"http://127.0.0.1:{bucket.server_port}"
        threading.Thread(target=bucket.serve_forever, args=[0.01], daemon=True).start()
        yield bucket
        bucket.shutdown()


@dataclass
class Step:
    """One run of the action's last step."""

    temp: Path
    inputs: dict

    def __post_init__(self):
        assert self.inputs.keys() <= ACTION["inputs"].keys()
        self._files = Path(mkdtemp(dir=self.temp))

    @property
    def environment(self):
        def value(expression):
            if expression == "${{ steps.python.outputs.python-path }}":
                return sys.executable
            name = re.fullmatch(r"\$\{\{ inputs\.([\w-]+) }}", expression)[1]
            return str(self.inputs.get(name, ACTION["inputs"][name].get("default", "")))

        files = {name: str(self._files / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        own = {name: value(expression) for name, expression in ACTION["runs"]["steps"][-1]["env"].items()}
        return {"RUNNER_TEMP": str(self.temp)} | files | own

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in (self._files / "GITHUB_OUTPUT").read_text().splitlines())

    @property
    def summary(self):
        return (self._files / "GITHUB_STEP_SUMMARY").read_text()

    @property
    def results(self):
        return json.loads(Path(self.outputs["sarif"]).read_text())["runs"][0]["results"]

    @property
    def found(self):
        return [(each["ruleId"], each.get("properties", {}).get("status")) for each in self.results]


def run_here(monkeypatch, sim, step, expect):
    """Runs the step in this process, which saves importing Google's client each time."""
    for name, value in (step.environment | {"DRIFTD_COMPUTE__ENDPOINT": sim.url}).items():
        monkeypatch.setenv(name, value)
    assert (action.main(), step.outputs["exit-code"]) == (expect, str(expect)), step.summary
    return step


def example_steps(name):
    [job] = yaml.safe_load((EXAMPLES / name).read_text())["jobs"].values()
    return {step.get("id") or step.get("name"): step for step in job["steps"]}


def opened_firewall(estate):
    """Returns the attributes in state, which a test changes to play a refresh."""
    path = estate.live("global", "firewalls", "ssh", sourceRanges=["0.0.0.0/0"], allowed=[{"IPProtocol": "tcp"}])
    estate.declare("firewall", path, source_ranges=["10.0.0.0/8"], allow=[{"protocol": "tcp", "ports": []}])
    return estate.attributes(path)
