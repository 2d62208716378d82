"""The settings of a template that only the beta API has. v1 does not show them."""

from typing import Any

from driftd.sim.messages import Request

_BETA_ONLY = frozenset({"displayDevice", "partnerMetadata", "postKeyRevocationActionType", "shieldedVmConfig"})
_FULL_VIEW_ONLY = frozenset({"partnerMetadata"})


def as_shown(body: Any, request: Request) -> Any:
    if "/instanceTemplates" not in request.path or (request.is_beta and request.query.get("view") == "FULL"):
        return body
    return _without(body, _FULL_VIEW_ONLY if request.is_beta else _BETA_ONLY)


def _without(value: Any, hidden: frozenset[str]) -> Any:
    """Remove the `hidden` properties from a template, or from each in a list."""
    if isinstance(value, list):
        return [_without(item, hidden) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(properties := value.get("properties"), dict):
        return value | {"properties": {key: item for key, item in properties.items() if key not in hidden}}
    return {key: _without(item, hidden) for key, item in value.items()}
