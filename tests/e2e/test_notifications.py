"""What the example Alertmanager sends to Slack, from the real daemon and Prometheus. Seconds stand for minutes."""

import re
from contextlib import ExitStack
from functools import partial

import requests
import yaml

from scripts.generate import ALERTMANAGER
from tests.e2e.background import free_ports
from tests.e2e.monitoring import RULES, daemon, monitoring

MENTION = "<!channel> <https://example.com|*here*> &lt; {{ 1 }}"


def to_slack(url):
    text = re.sub(r"(slack_api_url:).*", rf"\1 {url}", ALERTMANAGER.read_text())
    text = re.sub(r"(group_wait:).*", r"\1 5s", text)
    return yaml.safe_load(re.sub(r"(group_interval:).*", r"\1 500ms", text))


def test_each_finding_is_sent_once_by_name_and_a_mass_change_as_one(estate, tmp_path):
    fleet = [estate.vm(f"vm-{number:03}", env="prod") for number in range(150)]
    first, later, last = (estate.vm(name) for name in ("first", "later", "last"))
    estate.resources[-2]["instances"][0]["index_key"] = MENTION
    estate.project = "blog"
    fleet += [estate.vm(f"blog-{number:03}", env="prod") for number in range(150)]
    passing = estate.vm("passing")

    address = f"127.0.0.1:{free_ports(1)[0]}"
    alerts = {"page_url": f"http://{address}", "critical_batch": "3s", "warning_batch": "4s"}
    # So that all but a start's scan are partial.
    settings = {"schedule": {"interval": "1h"}, "changes": {"poll": "300ms"}, "alerts": alerts}
    serve = partial(daemon, tmp_path, estate.save(), estate.sim, address, **settings)
    drift, name, others = RULES.partition("- name: driftd-repairs")
    rules = drift.replace("for: 15m", "for: 6s") + name + others
    bodies = {path: estate.world[path] for path in (first, later, last, passing)}

    def delete(*paths):
        for path in paths:
            del estate.world[path]
            estate.sim.record(path, "delete")

    def relabel(paths):
        for path in paths:
            estate.world[path]["labels"] = {"env": "dev"}
            estate.sim.record(path, "setLabels")

    with ExitStack() as running:
        running.enter_context(serve())
        with monitoring(tmp_path, address, rules, to_slack) as watch:

            def sent(name=""):
                return [a for each in watch.messages for a in each["attachments"] if name in a["text"]]

            delete(first, passing)
            relabel(fleet[:100])
            watch.until(lambda: requests.get(f"http://{address}/api/v1/report", timeout=30).json()["findings"])
            relabel(fleet[100:])
            [both] = watch.until(lambda: sent(first))
            assert (both["title"], both["color"]) == ("[critical] 2 alerts from driftd.", "danger")
            assert passing in both["text"]
            [link] = re.findall(rf"{first} \(google_compute_instance.first\) (\S+)", both["text"])
            assert f'id="{link.partition("#")[2]}"' in (page := requests.get(link, timeout=30).text)
            assert "google_compute_instance.first" in page

            # The same check in the same project, while the first still fires.
            delete(later)
            [one] = watch.until(lambda: sent(later))
            assert one["title"] == "[critical] Resources in acme differ from Terraform state."
            assert '["&lt;!channel&gt; &lt;https://example.com|*here*&gt; &amp;lt; {{ 1 }}"]' in one["text"]
            assert "text" not in one["mrkdwn_in"]

            [mass] = watch.until(lambda: sent("label-drift"))
            assert mass["text"].count("Open label-drift findings: 150. Among them:") == 2
            assert sum(path in mass["text"] for path in fleet) == 20

            running.close()
            watch.until(lambda: watch.query("up == 0"))
            estate.world[passing], estate.world[fleet[0]]["labels"] = bodies[passing], {"env": "prod"}
            running.enter_context(serve())
            watch.until(lambda: watch.query("driftd_last_scan_timestamp_seconds > 0"))
            # The real range has bridged the restart. A short one lets the ended finding's alert resolve.
            watch.reload(rules.replace("[5m]", "[5s]"))
            watch.until(lambda: not watch.query('ALERTS{severity="critical", project="blog"}'))

            # Whatever else was due would be sent during this one's wait.
            delete(last)
            [final] = watch.until(lambda: sent(last))
            assert sorted(sent(), key=str) == sorted([both, one, mass, final], key=str)
            assert [len(sent(path)) for path in bodies] == [1, 1, 1, 1]
