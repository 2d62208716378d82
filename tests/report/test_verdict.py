import pytest

from driftd.report import Format, render
from driftd.report.html.page import StatusPage
from driftd.sim import Fault


def outputs(report):
    texts = [render(report, form) for form in Format if form is not Format.PROMETHEUS]
    return [" ".join(text.split()) for text in (*texts, StatusPage(report).render({}, report.started_at))]


@pytest.fixture
def vm(estate):
    estate.resources.append({"mode": "managed", "type": "aws_s3_bucket", "name": "b", "instances": [{}]})
    estate.template("t")
    return estate.vm("vm", env="prod")


@pytest.mark.usefixtures("vm")
def test_an_all_clear_says_what_it_covers_in_every_format(estate):
    assert all("No drift found in 2 resources; 1 was not compared." in text for text in outputs(estate.scan()))


@pytest.mark.usefixtures("vm")
@pytest.mark.parametrize("accepted", [[], [{"project": "acme"}]])
def test_a_verdict_with_gaps_says_how_much_could_be_read(estate, accepted):
    estate.sim.faults.append(Fault("permission-denied", "*/instances"))
    verdict = "No open findings in what could be read: 1 resource; 2 were not compared."
    assert all(verdict in text for text in outputs(estate.scan(accept_gaps=accepted)))


def test_the_status_page_says_what_was_left_out_beside_a_count_of_findings(estate, vm):
    estate.world[vm]["labels"] = {}
    assert ">1 not compared<" in outputs(estate.scan())[-1]
