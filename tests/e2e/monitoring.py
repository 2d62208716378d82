"""The daemon, a real Prometheus that scrapes it, and a real Alertmanager that delivers to a webhook."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

from tests.e2e.background import answers, background, free_ports, on_path
from tests.estate import QUICK


@contextmanager
def daemon(folder, state, sim):
    """Yields its address, once it has scanned."""
    [port] = free_ports(1)
    address = f"127.0.0.1:{port}"
    settings = {
        "states": [str(state)],
        "compute": {"endpoint": sim.url, **QUICK},
        "ledger": "ledger.db",
        "listen": address,
        "schedule": {"interval": "1s"},
    }
    (folder / "driftd.yaml").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "driftd", "serve", "--config", folder / "driftd.yaml"]
    with background(command, folder / "driftd.log") as process:
        process.until(lambda: answers(f"http://{address}/readyz"))
        yield address


@contextmanager
def _webhook(received):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"])
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Monitoring:
    def __init__(self, url, prometheus, received):
        self._url, self.until, self.received = url, prometheus.until, received

    def query(self, expression):
        """Each series' labels."""
        reply = requests.get(f"{self._url}/api/v1/query", params={"query": expression}, timeout=30)
        assert reply.ok, reply.text
        return [series["metric"] for series in reply.json()["data"]["result"]]

    def delivered(self, name, status):
        return [each for each in self.received if (each["labels"]["alertname"], each["status"]) == (name, status)]


@contextmanager
def monitoring(folder, target, rules):
    prometheus_at, alertmanager_at = (f"127.0.0.1:{port}" for port in free_ports(2))
    prometheus = [
        on_path("prometheus"),
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=series",
        f"--web.listen-address={prometheus_at}",
    ]
    alertmanager = [
        on_path("prometheus-alertmanager"),
        "--config.file=alertmanager.yaml",
        "--storage.path=notifications",
        f"--web.listen-address={alertmanager_at}",
        "--cluster.listen-address=",
    ]
    scraping = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "driftd", "static_configs": [{"targets": [target]}]}],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager_at]}]}]},
    }
    (folder / "rules.yaml").write_text(rules)
    (folder / "prometheus.yaml").write_text(json.dumps(scraping))
    received = []
    with _webhook(received) as url:
        routing = {
            "route": {"receiver": "test", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "test", "webhook_configs": [{"url": url, "send_resolved": True}]}],
        }
        (folder / "alertmanager.yaml").write_text(json.dumps(routing))
        with (
            background(alertmanager, folder / "alertmanager.log", cwd=folder, env={}) as router,
            background(prometheus, folder / "prometheus.log", cwd=folder, env={}) as scraper,
        ):
            router.until(lambda: answers(f"http://{alertmanager_at}/-/ready"))
            scraper.until(lambda: answers(f"http://{prometheus_at}/-/ready"))
            watch = Monitoring(f"http://{prometheus_at}", scraper, received)
            watch.until(lambda: watch.query("driftd_build_info"))
            yield watch
