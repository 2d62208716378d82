"""Cloud Logging's sinks, exclusions, metrics, buckets and views."""

from typing import Any

from driftd.catalog import values
from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import FILLED_IN, Override, default
from driftd.catalog.rest.meaning import Meaning
from driftd.model.refs import Ref

QUOTA = 600

_BUILT_IN = ("_Default", "_Required")
"""Every project has a sink and a bucket of each name. The provider adopts them, and a destroy only forgets them."""
_SHARED_WRITER = "serviceAccount:cloud-logs@system.gserviceaccount.com"


def _as_filter(raw: Any, owner: Ref) -> str | None:
    """A heredoc leaves a newline at the end of a filter, which Logging may drop."""
    return values.as_text(raw, owner).strip() or None


def _as_account(raw: Any, owner: Ref) -> str:
    return values.as_text(raw, owner).removeprefix("serviceAccount:").lower()


def _as_bounds(raw: Any, _: Ref) -> tuple[str, ...]:
    return tuple(str(float(bound)).removesuffix(".0") for bound in raw)


_FILTER = Override(convert=_as_filter)

MEANINGS = {
    "sinks": Meaning(
        noun="log sink",
        console="logs/router",
        overrides={
            "filter exclusions.filter": _FILTER,
            "exclusions": Override(key="name"),
            "unique_writer_identity": Override(
                api="writerIdentity", in_api=lambda sink, _: sink.get("writerIdentity") != _SHARED_WRITER
            ),
            "custom_writer_identity": Override(api="writerIdentity", convert=_as_account, filled_in=True),
        },
        outlives_destroy=lambda sink: sink.get("name") in _BUILT_IN,
    ),
    "exclusions": Meaning(noun="log exclusion", console="logs/router", overrides={"filter": _FILTER}),
    "metrics": Meaning(
        noun="log metric",
        console="logs/metrics",
        overrides={
            "filter": _FILTER,
            "bucket_options.explicit_buckets.bounds": Override(whole=_as_bounds),
            "metric_descriptor": FILLED_IN,
            "metric_descriptor.labels": Override(key="key"),
            "metric_descriptor.unit": default("1"),
        },
    ),
    "buckets": Meaning(
        noun="log bucket",
        console="logs/storage",
        overrides={"retention_days": default(30), "index_configs": Override(key="field_path")},
        # A deleted bucket stays readable for the seven days in which it can be restored.
        is_gone=lambda bucket: bucket.get("lifecycleState") == "DELETE_REQUESTED",
        outlives_destroy=lambda bucket: bucket.get("bucket_id") in _BUILT_IN,
    ),
    "views": Meaning(
        noun="log view",
        console="logs/storage",
        grant_command=GrantCommand("logging views", flags="--location={location} --bucket={bucket}"),
        overrides={"filter": _FILTER},
    ),
}
