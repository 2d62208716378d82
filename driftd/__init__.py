"""Find where Google Cloud no longer matches Terraform state.

The names exported here are the public API. Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftd.config.load import load_config
    from driftd.config.schema import Config
    from driftd.engine.pipeline import scan
    from driftd.model.changes import Change
    from driftd.model.errors import ConfigError, LedgerError
    from driftd.model.findings import Basis, Finding, LastWrite, Location, Severity, Status
    from driftd.model.gaps import Gap, Reason
    from driftd.model.refs import Ref
    from driftd.model.report import Coverage, Report, StateInfo

__version__ = "0.2.0"
__all__ = [
    "Basis",
    "Change",
    "Config",
    "ConfigError",
    "Coverage",
    "Finding",
    "Gap",
    "LastWrite",
    "LedgerError",
    "Location",
    "Reason",
    "Ref",
    "Report",
    "Severity",
    "StateInfo",
    "Status",
    "load_config",
    "scan",
]

# Imported on first use, which keeps `driftd --help` quick, and lets `driftd serve` hold back SIGHUP from its start.
_MODULES = {
    "driftd.config.load": ("load_config",),
    "driftd.config.schema": ("Config",),
    "driftd.engine.pipeline": ("scan",),
    "driftd.model.changes": ("Change",),
    "driftd.model.errors": ("ConfigError", "LedgerError"),
    "driftd.model.findings": ("Basis", "Finding", "LastWrite", "Location", "Severity", "Status"),
    "driftd.model.gaps": ("Gap", "Reason"),
    "driftd.model.refs": ("Ref",),
    "driftd.model.report": ("Coverage", "Report", "StateInfo"),
}
_LAZY = {name: module for module, names in _MODULES.items() for name in names}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'driftd' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
