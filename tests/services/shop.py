"""A bucket, two topics and two grants on their project, in a state and in the simulator."""

from contextlib import contextmanager

from driftd.sim import Simulator
from tests.estate import scan
from tests.services.worlds import NUMBER, project, state_of

BUCKET = "//storage.googleapis.com/b/logs"
TOPIC, OTHER_TOPIC = (f"//pubsub.googleapis.com/projects/shop/topics/{name}" for name in ("orders", "orders-2"))
POLICY = "//cloudresourcemanager.googleapis.com/projects/shop/iamPolicy"
ANN, BOB = "user:ann@example.com", "user:bob@example.com"
GRANT = f"{POLICY}/roles/viewer/{ANN}"
LOGS = {"source": "audit-logs"}


def viewers(*members):
    return {"bindings": [{"role": "roles/viewer", "members": list(members)}]}


def objects(storage_class="STANDARD", retention="600s", members=(ANN, BOB)):
    topic = {"message_retention_duration": "600s"}
    return [
        (
            "google_storage_bucket.logs",
            {"id": "logs", "name": "logs", "project": "shop", "storage_class": storage_class},
        ),
        ("google_pubsub_topic.orders", {"id": "projects/shop/topics/orders", "message_retention_duration": retention}),
        ("google_pubsub_topic.other", {"id": "projects/shop/topics/orders-2", **topic}),
        *(
            (f"google_project_iam_member.{each[5:8]}", {"project": "shop", "role": "roles/viewer", "member": each})
            for each in members
        ),
    ]


class Shop:
    def __init__(self, sim, folder):
        self.sim, self.state, self.ledger = sim, folder / "terraform.tfstate", folder / "ledger.db"
        self.declare(objects())

    def declare(self, declared, serial=1):
        self.state.write_text(state_of(declared).replace('"serial": 1', f'"serial": {serial}'))

    def drift(self):
        self.sim.edit(BUCKET, {"storageClass": "COLDLINE"}, caller="bucket@example.com")
        self.sim.edit(TOPIC, {"messageRetentionDuration": "900s"}, caller="topic@example.com")
        self.sim.edit(POLICY, viewers(BOB), caller="grant@example.com")

    def scan(self, **settings):
        return scan(self.sim.url, [self.state], **settings)


@contextmanager
def shop_in(folder):
    world = {key: {"name": key.split("/", 3)[3], "messageRetentionDuration": "600s"} for key in (TOPIC, OTHER_TOPIC)}
    world[BUCKET] = {"name": "logs", "projectNumber": NUMBER, "storageClass": "STANDARD"}
    with Simulator(project("shop") | world | {POLICY: viewers(ANN, BOB)}) as sim:
        yield Shop(sim, folder)
