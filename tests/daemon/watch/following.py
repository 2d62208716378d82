"""The daemon's scans and polls, run one by one on the timeline's clock."""

from contextlib import closing, contextmanager
from datetime import timedelta

from driftd.daemon.watch.polling import Follower, Poller
from driftd.engine.pipeline import Scanner
from driftd.ledger import tables
from driftd.repair import flows

DEV, PROD = {"env": "dev"}, {"env": "prod"}
DRIFT = ("label-drift", "vm", "open")
POLL = timedelta(seconds=15)


@contextmanager
def following(shop, **settings):
    """Yields after the first scheduled scan."""
    with closing(Scanner(shop.config(**settings), shop.ledger)) as scanner:
        yield Following(shop, scanner)


class Following:
    def __init__(self, shop, scanner):
        self.sim, self.timeline, self.scanner = shop.sim, shop.timeline, scanner
        self.poller = Poller(scanner, POLL)
        self.scan()

    def scan(self, after=timedelta(minutes=5)):
        self.timeline.now += after
        self.follower = Follower(
            self.poller, flows.scan_and_repair(self.scanner, self.scanner.ledger, self.timeline.now)
        )
        return self.report

    def poll(self):
        """Returns the paths of its requests, less those for the feed and without their project."""
        self.timeline.now += POLL
        self.sim.requests.clear()
        self.last = self.follower.poll(self.timeline.now)
        paths = (request.path for request in self.sim.requests)
        return [path.split("/", 2)[2] for path in paths if not path.endswith(("/operations", "entries:list"))]

    def edit(self, path, **fields):
        self.sim.world[path].update(fields)
        self.sim.record(path)

    @property
    def report(self):
        return self.follower.report

    @property
    def statuses(self):
        return sorted((f.check, f.resource.name, f.status) for f in self.report.findings)

    @property
    def records(self):
        with self.scanner.ledger.transaction() as connection:
            return {record.finding.id: record for record in tables.load_memory(connection).records}
