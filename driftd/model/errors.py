"""Errors whose text is written for the user, and never quotes a state's contents."""

import traceback


class UserError(Exception):
    """An error that ends a command with its text and exit code 2."""


class ConfigError(UserError):
    """The settings are wrong, so no scan can be made."""


class LedgerError(UserError):
    """The ledger cannot be used. It has not been changed."""


class UnreadableError(Exception):
    """One state or plan cannot be used. The text gives the cause and the cure, and follows the source's name."""


class WriteError(Exception):
    """A call made for a repair failed."""

    def __init__(self, message: str, *, may_have_landed: bool = False, rejected_by_api: bool = False) -> None:
        super().__init__(message)
        self.may_have_landed, self.rejected_by_api = may_have_landed, rejected_by_api


class StaleError(WriteError):
    """The API rejected a write because the resource changed after it was read."""


class MovedError(StaleError):
    """The API rejected a write to a pool, as it does when one of its VMs has joined or left since the read."""


def describe_bug(error: BaseException) -> str:
    """Say where an unexpected error arose. Its own text is left out, as that could quote a state."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "/".join(frame.filename.split("/")[-2:])
    return f"Unexpected {type(error).__name__} at {place}:{frame.lineno}. Please report this bug."
