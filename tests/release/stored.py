"""Set a test up with a ledger that a release wrote."""

import shutil
import sqlite3
from contextlib import closing, contextmanager
from datetime import datetime

from tests.estate import read_json
from tests.terraform.backends.servers import gcs, serving


@contextmanager
def as_released(folder, endpoint, estate, timeline, monkeypatch):
    """Restore the folder's ledger, cloud, state and time. Its repairs were made at ``endpoint``."""
    timeline.ledger.parent.mkdir()
    shutil.copyfile(folder / "ledger.db", timeline.ledger)
    # An undo goes only to the endpoint that its action was made at, and the simulator has a new port each time.
    with closing(sqlite3.connect(timeline.ledger)) as connection, connection:
        connection.execute("UPDATE journal SET action = replace(action, ?, ?)", [endpoint, estate.sim.url])
    estate.world.update(read_json(folder / "world.json"))
    timeline.now = datetime.fromisoformat(read_json(folder / "report.json")["started_at"])
    with serving(gcs({"shop.tfstate": (folder / "shop.tfstate").read_bytes()})) as store:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", store.url)
        yield
