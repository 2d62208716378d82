"""The settings that say where states are, and how to open them."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from driftd.config.section import Section
from driftd.config.values import Endpoint, FilePath, Filled, Host, Text


def _matching(pattern: str, hint: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(hint)
        return value

    return AfterValidator(check)


_VARIABLE = _matching(
    r"[A-Za-z_]\w*", "write the name of the variable that holds the passphrase, such as TOFU_PASSPHRASE"
)
_KEY_NAME = _matching(
    r"projects/\w[\w.:-]*/locations/[\w-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+",
    "write projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY, with no version",
)
_BASE64 = _matching(r"(?=(?:.{4})+$)[A-Za-z0-9+/]+={0,2}", "write it in base64, as OpenTofu takes it")


class Encryption(Section):
    """The keys for states that OpenTofu encrypted. Given a passphrase and a KMS key, each state uses its own kind."""

    passphrase_from_env: Annotated[Text, _VARIABLE] | None = Field(default=None, repr=False)
    kms_key: Annotated[Text, _KEY_NAME] | None = None
    kms_aad: Annotated[Text, _BASE64] | None = None
    """The ``gcp_kms`` key provider's ``additional_authenticated_data``, in base64."""
    kms_endpoint: Endpoint | None = None
    aad: tuple[Annotated[int, Field(ge=0, le=255)], ...] = ()
    """The ``aes_gcm`` method's additional data, which OpenTofu takes as a list of bytes too."""

    @model_validator(mode="after")
    def _has_a_key(self) -> Self:
        if not (self.passphrase_from_env or self.kms_key):
            raise ValueError("give passphrase_from_env or kms_key")
        if (self.kms_aad or self.kms_endpoint) and not self.kms_key:
            raise ValueError("kms_aad and kms_endpoint need kms_key")
        return self


class StateSource(Section):
    source: Text = Field(repr=False)
    projects: list[Filled] = []
    """The state may own resources only in these projects. That limits what is withheld while it is unreadable."""
    headers_from_env: dict[Text, Text] = {}
    assume_unlocked: bool = False
    ignore_changes_known: bool = False
    """The state's code has no ``ignore_changes`` beyond those under ``ignore``, so repairs need not read it."""
    may_be_unapplied: bool = False
    """The state's root may never have been applied. A missing state is then a note and not a gap."""
    workspaces: Text | None = None
    """A glob of the states of the root's other workspaces. Either it or ``source`` may then lead to nothing."""
    region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] | None = None
    """The S3 bucket is in this region."""
    hostname: Host | None = None
    """HCP Terraform or Terraform Enterprise is at this host."""
    tags: list[Text] = []
    """Each HCP workspace must have all these tags, written as ``NAME`` or ``KEY=VALUE``."""
    hcp_project: Text | None = None
    """Each HCP workspace must be in the project of this name."""
    encryption: Encryption | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class Repo(Section):
    """A folder of Terraform configuration. Its other keys apply to every state that it leads to."""

    path: FilePath
    sync_error_file: FilePath | None = None
    """While this file exists the checkout may be out of date, as with git-sync's ``--error-file``."""
    assume_unlocked: bool = False
    encryption: Encryption | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Repo) else {"path": value}
