"""Load google-cloud-compute's clients one at a time.

The package's ``__init__`` imports every one of its hundred-odd services, which is half the cost of a small scan. So
the package is registered without being run. It runs after all when anyone asks it for a name, which keeps it whole
for a program that uses it beside driftd.
"""

import importlib
import importlib.util
import re
import sys
from typing import Any

_PACKAGE = "google.cloud.compute_v1"


def _register_unrun() -> None:
    spec = importlib.util.find_spec(_PACKAGE)
    if _PACKAGE in sys.modules or spec is None or (loader := spec.loader) is None:
        return
    package = importlib.util.module_from_spec(spec)

    def run_after_all(name: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, name)

    vars(package)["__getattr__"] = run_after_all
    sys.modules[_PACKAGE] = package
    vars(sys.modules["google.cloud"])["compute_v1"] = package
    # Every client asks the package for this.
    importlib.import_module(f"{_PACKAGE}.gapic_version")


def client_class(service: str) -> Any:
    _register_unrun()
    module = re.sub(r"(?<!^)(?=[A-Z])", "_", service).lower()
    return getattr(importlib.import_module(f"{_PACKAGE}.services.{module}"), f"{service}Client")
