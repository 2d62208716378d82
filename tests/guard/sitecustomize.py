"""Refuses, and records, any connection or name look-up that would leave this machine.

The suite imports it, and puts its folder on PYTHONPATH so that Python subprocesses load it too.
"""

import ipaddress
import os
import sys


def is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def audit(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not is_local(host):
        # The code under test may swallow the exception, so the record is what fails the test.
        with open(os.environ["NETWORK_GUARD_LOG"], "a") as log:  # noqa: PTH123
            log.write(f"{host}\n")
        raise PermissionError(f"tests may reach loopback only, not {host}")


sys.addaudithook(audit)
