"""The daemon, a real Prometheus that scrapes it, and a real Alertmanager that delivers to a receiver on loopback."""

import json
import signal
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

from scripts.generate import ALERTS
from tests.e2e.background import answers, background, free_ports, on_path
from tests.estate import QUICK

# Evaluated as often as the other groups are.
RULES = ALERTS.read_text().replace("    interval: 30s\n", "")


@contextmanager
def daemon(folder, state, sim, address=None, **more):
    """Yields its address, once it has scanned."""
    address = address or f"127.0.0.1:{free_ports(1)[0]}"
    settings = {
        "states": [{"source": str(state), "ignore_changes_known": True}],
        "compute": {"endpoint": sim.url, **QUICK},
        "ledger": "ledger.db",
        "listen": address,
        "schedule": {"interval": "1s"},
    }
    (folder / "driftd.yaml").write_text(json.dumps(settings | more))
    command = [sys.executable, "-m", "driftd", "serve", "--config", folder / "driftd.yaml"]
    with background(command, folder / "driftd.log") as process:
        process.until(lambda: answers(f"http://{address}/readyz"))
        yield address


@contextmanager
def _receiver(messages):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _to_a_webhook(url):
    """As a user might have it, by the labels that were released."""
    pools = {"matchers": ['check =~ "target-pool-.*"', "severity = critical", "project = acme"], "receiver": "pools"}
    grouping = {"group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"}
    hooks = [{"url": url, "send_resolved": True}]
    return {
        "route": {"receiver": "rest", **grouping, "routes": [pools]},
        "receivers": [{"name": name, "webhook_configs": hooks} for name in ("pools", "rest")],
    }


class Monitoring:
    def __init__(self, url, prometheus, folder, messages):
        self._url, self._prometheus, self._folder = url, prometheus, folder
        self.until, self.messages = prometheus.until, messages

    @property
    def received(self):
        """The alerts in a webhook's messages."""
        return [alert | {"receiver": each["receiver"]} for each in self.messages for alert in each["alerts"]]

    def reload(self, rules):
        (self._folder / "rules.yaml").write_text(rules)
        self._prometheus.popen.send_signal(signal.SIGHUP)

    def query(self, expression):
        """Each series' labels."""
        reply = requests.get(f"{self._url}/api/v1/query", params={"query": expression}, timeout=30)
        assert reply.ok, reply.text
        return [series["metric"] for series in reply.json()["data"]["result"]]

    def delivered(self, name, status):
        return [each for each in self.received if (each["labels"]["alertname"], each["status"]) == (name, status)]


@contextmanager
def monitoring(folder, target, rules, routing=_to_a_webhook):
    """`routing` gives Alertmanager's settings, from the receiver's URL."""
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
    messages = []
    with _receiver(messages) as url:
        (folder / "alertmanager.yaml").write_text(json.dumps(routing(url)))
        with (
            background(alertmanager, folder / "alertmanager.log", cwd=folder, env={}) as router,
            background(prometheus, folder / "prometheus.log", cwd=folder, env={}) as scraper,
        ):
            router.until(lambda: answers(f"http://{alertmanager_at}/-/ready"))
            scraper.until(lambda: answers(f"http://{prometheus_at}/-/ready"))
            watch = Monitoring(f"http://{prometheus_at}", scraper, folder, messages)
            watch.until(lambda: watch.query("driftd_build_info"))
            yield watch
