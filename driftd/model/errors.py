"""Errors whose text is written for the user, and never quotes a state's contents."""


class ConfigError(Exception):
    """The settings are wrong, so no scan can be made."""


class UnreadableError(Exception):
    """One state or plan cannot be used. The text gives the cause and the cure, and follows the source's name."""
