"""Route a request to the read or write that answers it."""

from driftd.sim import lookups
from driftd.sim.cloud import Cloud
from driftd.sim.editions import as_shown
from driftd.sim.errors import ApiError, not_found, unsupported
from driftd.sim.faults import REFUSALS, Fault
from driftd.sim.listing import list_collection
from driftd.sim.members import list_managed_instances
from driftd.sim.messages import Body, Reply, Request
from driftd.sim.networking import drain
from driftd.sim.paths import Target
from driftd.sim.unmanaged import list_instances
from driftd.sim.writes import perform


def answer(cloud: Cloud, request: Request, fault: Fault | None) -> Reply:
    if fault and fault.kind in REFUSALS:
        return REFUSALS[fault.kind](request)
    try:
        reply = Reply.of(as_shown(_route(cloud, request, fault), request))
    except ApiError as error:
        return error.reply
    if request.method == "GET" and "/targetPools" in request.path:
        drain(cloud)
    return reply


def _route(cloud: Cloud, request: Request, fault: Fault | None) -> Body:
    target = Target.parse(request.path)
    if target is None:
        if request.method != "GET":
            raise not_found(request.path)
        return lookups.place(cloud, request.path)

    match request.method, target:
        case "GET", Target(name=""):
            return list_collection(cloud, target, request.query, fault)
        case "GET", Target(collection="images", name="family", verb=family) if family:
            return cloud.world[lookups.newest_in_family(cloud, target.project, family)]
        case ("GET", Target(collection="operations", verb="")) | ("POST", Target(collection="operations", verb="wait")):
            if target.path not in cloud.operations:
                raise not_found(target.path)
            return cloud.operations[target.path]
        case "GET", Target(verb=""):
            return lookups.built_in(target) if target.collection in lookups.BUILT_IN else cloud.get(target)
        case "POST", Target(collection="instanceGroupManagers", verb="listManagedInstances"):
            return list_managed_instances(cloud, target, request.query)
        case "POST", Target(collection="instanceGroups", verb="listInstances"):
            return list_instances(cloud, target, request.query)
        case _ if request.is_write:
            return perform(cloud, request, target, fault.kind if fault else None)
    raise unsupported(request.method, request.path)
