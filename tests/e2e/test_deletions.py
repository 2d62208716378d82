"""A real plan of a type outside Compute Engine, whose API is a stub on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.e2e.terraform import scan

CONFIGURATION = """
terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}
provider "google" {
  project                = "acme-shop"
  pubsub_custom_endpoint = "%s/v1/"
}
resource "google_pubsub_topic" "orders" {
  name = "hush-topic"
}
"""


@pytest.fixture
def pubsub():
    """Its URL, and its topics by path."""
    topics = {}

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            path = self.path.partition("?")[0].removeprefix("/v1/")
            topics[path] = json.loads(self.rfile.read(int(self.headers["Content-Length"]))) | {"name": path}
            self.do_GET()

        def do_GET(self):
            topic = topics.get(self.path.partition("?")[0].removeprefix("/v1/"))
            self.send_response(200 if topic else 404)
            self.end_headers()
            self.wfile.write(json.dumps(topic or {"error": {"code": 404}}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", topics
        server.shutdown()


def test_a_deleted_topic_is_missing_in_a_plan_and_a_refresh_only_plan(sim, terraform, pubsub):
    url, topics = pubsub
    terraform.write(CONFIGURATION % url)
    terraform.init("7.33.0")
    terraform.apply()
    assert scan(sim, "--plan", terraform.plan_json()).outcome == (0, [])

    topics.clear()
    for flags in ([], ["-refresh-only"]):
        terraform.run("plan", "-out=plan.bin", *flags)
        path = terraform.folder / "plan.json"
        path.write_text(terraform.run("show", "-json", "plan.bin").stdout)
        result = scan(sim, "--plan", path)
        assert result.outcome == (1, [("resource-missing", None)])
        assert result.report["findings"][0]["address"] == "google_pubsub_topic.orders"
        assert "hush" not in json.dumps(result.report)
