"""Pub/Sub's topics, subscriptions and schemas."""

from typing import Any

from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import DURATION, SECRET, Override, default, switch
from driftd.catalog.rest.meaning import Meaning
from driftd.model.refs import Ref

QUOTA = 6000


def _as_push_attributes(raw: Any, _: Ref) -> dict[str, str]:
    """Pub/Sub fills in the version of the push format that was current. Any other version is someone's choice."""
    return {key: value for key, value in raw.items() if (key, value) != ("x-goog-version", "v1")}


MEANINGS = {
    "topics": Meaning(
        console="cloudpubsub/topic/detail/{name}",
        grant_command=GrantCommand("pubsub topics", takes_condition=False),
        overrides={
            "message_retention_duration": DURATION,
            "*.cloud_storage.text_format": switch("textFormat"),
            "*.cloud_storage.avro_format": switch("avroFormat"),
            "*.cloud_storage.pubsub_avro_format": switch("pubsubAvroFormat"),
            "schema_settings.encoding": default("ENCODING_UNSPECIFIED"),
        },
    ),
    "subscriptions": Meaning(
        console="cloudpubsub/subscription/detail/{name}",
        grant_command=GrantCommand("pubsub subscriptions", takes_condition=False),
        overrides={
            "message_retention_duration expiration_policy.ttl retry_policy.*_backoff *.max_duration": DURATION,
            "message_retention_duration": default("604800s"),
            # An empty policy means that it never expires, and no policy that it does after 31 days.
            "expiration_policy": switch("expirationPolicy"),
            "retry_policy": switch("retryPolicy"),
            "push_config.no_wrapper": switch("noWrapper"),
            "cloud_storage_config.avro_config": switch("avroConfig"),
            "cloud_storage_config.text_config": switch("textConfig"),
            "push_config.attributes": Override(whole=_as_push_attributes),
            # The URL of a push endpoint often holds a token.
            "push_config.push_endpoint": SECRET,
        },
    ),
    "schemas": Meaning(console="cloudpubsub/schema/detail/{name}"),
}
