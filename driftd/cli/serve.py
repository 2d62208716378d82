"""``driftd serve``"""

from driftd.cli import options


@options.setting_flags(f"{options.SCANNING} listen interval")
def serve(configure: options.Configure) -> None:
    """Scan on a schedule, and serve metrics and a status page."""
    from driftd.daemon import lifecycle

    lifecycle.serve(configure(), reload=configure)
