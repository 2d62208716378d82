"""Route a request for any service beside Compute to a get, a list or a policy."""

import json
import re
from dataclasses import replace

from driftd.sim.bodies import camel, policy_in_version
from driftd.sim.errors import unsupported
from driftd.sim.faults import Fault, FaultKind
from driftd.sim.messages import Body, Request, Response
from driftd.sim.rest import listing, methods, quirks, refusals
from driftd.sim.rest.quirks import Read
from driftd.sim.store import Store

# The provider's client for record sets drops the host from the path of its endpoint.
_PATH = re.compile(r"/(?:(?P<host>\w+\.googleapis\.com)/|(?=dns/v1/))(?P<version>(?:\w+/)?v\d\w*/)(?P<path>.*)")
_DNS = "dns.googleapis.com"
_STANDARD_PARAMETERS = frozenset({"alt", "$alt", "fields", "prettyPrint", "quotaUser", "$.xgafv"})
_POLICY_VERSIONS = ("options.requestedPolicyVersion", "optionsRequestedPolicyVersion")


def serves(path: str) -> bool:
    found = _PATH.fullmatch(path)
    return found is not None and (found["host"] or _DNS) in methods.hosts()


def parse(request: Request) -> Request:
    """Spell the path as `//HOST/PATH`, as a world does."""
    [(host, version, path)] = _PATH.findall(request.path)
    is_write = request.method != "GET" and not path.endswith(":getIamPolicy")
    return replace(request, path=f"//{host or _DNS}/{path}", version=version, is_write=is_write)


def list_faults(request: Request) -> frozenset[FaultKind]:
    method = _method(request)
    if method is None or not method.items:
        return frozenset()
    paged = [FaultKind.EMPTY_PAGE] if "pageToken" in method.parameters else []
    partial = [FaultKind.UNREACHABLE, FaultKind.PARTIAL] if method.partial else []
    return frozenset({FaultKind.OMIT, *paged, *partial})


def refuse(store: Store, request: Request, kind: str) -> Response | None:
    refusal = refusals.for_fault(store, request, _method(request), kind)
    return refusal.response if refusal else None


def answer(store: Store, request: Request, fault: Fault | None) -> Response:
    method = _method(request)
    if method is None:
        raise unsupported(request.method, request.path)
    if not any(key.startswith("//") for key in store.world):
        # A world that has only Compute's resources is a cloud in which no other API was ever enabled.
        raise refusals.for_fault(store, request, method, FaultKind.API_DISABLED) or refusals.absent(request.path)
    read = Read(store, method, quirks.canonical(store, request.path), _checked_query(request, method))
    if method.items:
        return Response.of(listing.page(read, fault))
    if method.name.endswith(".getIamPolicy"):
        return Response.of(_policy(read, request.body))
    body = store.world[read.path] if read.path in store.world else quirks.implied(read)
    if body is None:
        raise refusals.absent(read.path)
    return Response.of(quirks.shown(read, body))


def _method(request: Request) -> methods.Method | None:
    _, _, host, path = request.path.split("/", 3)
    return methods.find(host, request.method, request.version + path)


def _checked_query(request: Request, method: methods.Method) -> dict[str, str]:
    """Refuse what the method does not take. The older APIs would ignore it, which is no better for the caller."""
    query = {camel(key): value for key, value in request.query.items()}
    # The provider also puts the version in the query where the method has it in the body. Google tolerates that.
    if request.method == "POST" and _POLICY_VERSIONS[0] not in method.parameters:
        query.pop(_POLICY_VERSIONS[0], None)
    for key, value in query.items():
        if key not in method.parameters and key not in _STANDARD_PARAMETERS:
            raise refusals.invalid(request.path, f'Unknown name "{key}": Cannot bind query parameter.')
        if (allowed := method.parameters.get(key)) and value not in allowed:
            raise refusals.invalid(request.path, f"Invalid value at '{key}': {value!r}.")
    for key in method.required:
        if not query.get(key):
            raise refusals.error(request.path, 400, "required", f"Required parameter: {key}")
    return query


def _policy(read: Read, content: bytes) -> Body:
    try:
        in_body = json.loads(content or "{}").get("options", {}).get("requestedPolicyVersion", 0)
    except (ValueError, AttributeError) as error:
        raise refusals.invalid(read.path, "Invalid JSON payload received.") from error
    version = next((read.query[key] for key in _POLICY_VERSIONS if key in read.query), str(in_body))
    if version not in ("0", "1", "3"):
        raise refusals.invalid(read.path, f"Invalid policy version: {version!r}.")
    resource = re.sub(r"(?::getIamPolicy|/iam)$", "", read.path)
    if resource not in read.store.world:
        raise refusals.absent(resource)
    return policy_in_version(read.store.world.get(f"{resource}/iamPolicy", {}), version)
