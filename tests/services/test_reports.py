"""A bucket, a topic and a grant go through every report and command that a Compute finding does."""

from urllib.parse import unquote

import pytest

from driftd.model.refs import shard_of
from driftd.report import Format, render
from driftd.report.links import links
from tests.services.shop import BOB, BUCKET, GRANT, LOGS, TOPIC, objects, shop_in

ADDRESSES = ("google_storage_bucket.logs", "google_pubsub_topic.orders", "google_project_iam_member.ann")
WRITERS = ("bucket@example.com", "topic@example.com", "grant@example.com")


@pytest.fixture
def shop(tmp_path):
    with shop_in(tmp_path) as made:
        made.drift()
        yield made


def statuses(report):
    return {finding.resource: finding.status for finding in report.findings}


def all_are(status):
    return dict.fromkeys((BUCKET, TOPIC, GRANT), status)


def test_every_format_names_them_and_their_writers_only_if_the_feed_can(shop):
    logged, unlogged = shop.scan(changes=LOGS), shop.scan()
    for form in set(Format) - {Format.PROMETHEUS}:
        text = render(logged, form)
        assert [each for each in (*ADDRESSES, *WRITERS) if each not in text] == [], form
        assert "shows no write" not in render(unlogged, form), form
    counts = [line for line in render(logged, Format.PROMETHEUS).splitlines() if line.startswith("driftd_findings{")]
    assert sum(float(line.rpartition(" ")[2]) for line in counts if 'project="shop"' in line) == 3


def test_the_link_to_the_logs_searches_as_the_feed_does(shop):
    report = shop.scan()
    [bucket] = (finding for finding in report.findings if finding.resource == BUCKET)

    assert 'protoPayload.resourceName:"buckets/logs"' in unquote(links(bucket, report.started_at).logs)


def test_they_are_explained_ignored_absorbed_and_acknowledged(shop, driftd):
    ledger = ("--ledger", shop.ledger)
    findings = shop.scan(changes=LOGS, ledger=shop.ledger).findings
    for finding in findings:
        explained = driftd("explain", finding.id, *ledger).out
        assert finding.address in explained
        assert finding.changed_by[0].principal in explained
        assert driftd("ignore", finding.id, "--for=1h", *ledger).code == 0
    assert statuses(shop.scan(ledger=shop.ledger)) == all_are("ignored")
    for finding in findings:
        driftd("ignore", finding.id, "--remove", *ledger)
    assert statuses(shop.scan(ledger=shop.ledger)) == all_are("open")

    shop.declare(objects("COLDLINE", "900s", [BOB]), serial=2)
    assert statuses(shop.scan(ledger=shop.ledger)) == all_are("absorbed")
    for finding in findings:
        assert driftd("ack", finding.id, *ledger).code == 0
    assert statuses(shop.scan(ledger=shop.ledger)) == {}


def test_a_baseline_accepts_them_and_one_shard_or_project_has_them(shop, driftd):
    flags = ("--state", shop.state, "--endpoint", shop.sim.url)
    file, own = shop.state.with_name("baseline.yaml"), shard_of("shop", 2)

    def count(*more):
        return len(driftd("scan", *flags, "--format=json", *more).report["findings"])

    assert (count("--shard", f"{own}/2"), count("--shard", f"{1 - own}/2")) == (3, 0)
    shop.sim.edit("//pubsub.googleapis.com/projects/other/topics/t", {"name": "projects/other/topics/t"})
    shop.declare([*objects(), ("google_pubsub_topic.elsewhere", {"id": "projects/other/topics/t"})])
    assert (count("--project=shop"), count("--project=other")) == (3, 0)
    assert driftd("scan", *flags, "--write-baseline", file).code == 0
    assert statuses(shop.scan(baseline=file)) == all_are("ignored")
