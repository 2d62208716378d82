"""The real provider's own requests, as the oracle for those that `revert` makes."""

from scripts.generate.catalog.writes import recorded_provider

__all__ = ["provider_requests", "recorded_provider"]


def provider_requests(provider, type_name, attributes, live):
    """Return the writes with which an apply would put a live body back to state, or None if it would replace it.

    `provider` comes from `with recorded_provider(folder)`, which takes seconds, so share it. `attributes` are raw ones
    from provider 7.33.0. `live` is the drifted body: a NAT's is its router's, and a policy rule's is the rule's own.
    Each write has a `method` such as "patch", "update" or "setUrlMap", and a `verb`, `path`, `query` and `body`.
    """
    provider.recorder.live = live
    return provider.writes(type_name, provider.plugin.read(type_name, attributes), attributes)
