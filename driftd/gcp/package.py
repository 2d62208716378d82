"""Import google-cloud-compute's client classes.

The package's ``__init__`` imports every one of its hundred-odd services, which is half the cost of a small scan.
driftd's own command can skip it. A program that imports driftd never does, since skipping edits ``sys.modules``, and
that program's threads may be using the package.
"""

import importlib
import importlib.util
import re
import sys
from typing import Any

_PACKAGE = "google.cloud.compute_v1"
_skip_init = False


def skip_package_init() -> None:
    """From now on, import only the services that are used. Call this only in driftd's own process."""
    global _skip_init
    _skip_init = True


def _register_without_init() -> None:
    """Register the package without running its ``__init__``, which still runs if anyone asks the package for a name."""
    spec = importlib.util.find_spec(_PACKAGE)
    if _PACKAGE in sys.modules or spec is None or (loader := spec.loader) is None:
        return
    package = importlib.util.module_from_spec(spec)

    def run_init(name: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, name)

    vars(package)["__getattr__"] = run_init
    sys.modules[_PACKAGE] = package
    vars(sys.modules["google.cloud"])["compute_v1"] = package
    # Every client asks the package for this.
    importlib.import_module(f"{_PACKAGE}.gapic_version")


def client_class(service: str) -> Any:
    if _skip_init:
        _register_without_init()
    # Import the package first. Two threads that import it and a service at once can leave either half loaded.
    importlib.import_module(_PACKAGE)
    module = re.sub(r"(?<!^)(?=[A-Z])", "_", service).lower()
    return getattr(importlib.import_module(f"{_PACKAGE}.services.{module}"), f"{service}Client")
