"""The endpoints of network endpoint groups."""

from driftd.sim.compute import resources
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.errors import invalid
from driftd.sim.messages import Body


def attach(write: WriteRequest) -> None:
    write.cloud.world.update(_named(write))
    _count(write)


def detach(write: WriteRequest) -> None:
    named = _named(write)
    if unknown := named.keys() - write.cloud.world.keys():
        raise invalid("resource.networkEndpoints", min(unknown))
    for path in named:
        del write.cloud.world[path]
    _count(write)


def _named(write: WriteRequest) -> dict[str, Body]:
    named = {}
    for each in write.sent.get("networkEndpoints") or []:
        sent = {field: value for field, value in each.items() if value}
        endpoint = _defaults(write, sent) | sent
        key = ",".join(str(endpoint[field]) for field in ("instance", "fqdn", "ipAddress", "port") if field in endpoint)
        named[f"{write.target.path}/networkEndpoints/{key.rpartition('/')[2]}"] = endpoint
    return named


def _defaults(write: WriteRequest, sent: Body) -> Body:
    defaults = {"port": write.current.get("defaultPort")}
    if sent.get("instance") and not sent.get("ipAddress"):
        vm = write.cloud.get(write.target.sibling("instances", sent["instance"].rpartition("/")[2]))
        defaults["ipAddress"] = vm["networkInterfaces"][0]["networkIP"]
    return {field: value for field, value in defaults.items() if value}


def _count(write: WriteRequest) -> None:
    resources.change(write.cloud, write.target, {"size": len(write.cloud.children(write.target, "networkEndpoints"))})
