"""Recognise TLS failures that ``requests`` tells apart only in its text."""


def is_ca_file_unusable(error: OSError) -> bool:
    """Return whether the file of trusted authorities is missing, or holds no certificate."""
    return any(words in str(error) for words in ("CA certificate bundle", "NO_CERTIFICATE_OR_CRL_FOUND"))
