"""Shows where an AI coding agent's money goes, and cuts the bill.

The names in `__all__` are the library API. They are imported on first use, since every command
pays for this file.
"""

# ruff: noqa: F403, F405

__version__ = "0.4.0"
__all__ = [
    "RunningProxy",
    "ScrimpError",
    "Settings",
    "Snapshot",
    "Usage",
    "build_snapshot",
    "format_status",
    "load_rollups",
    "load_settings",
    "price",
    "run_agent",
    "save_dashboard",
    "start_proxy",
    "validate_snapshot",
]

TYPE_CHECKING = False  # Type checkers take it as true, and `typing` stays unloaded.
if TYPE_CHECKING:
    from scrimp.library import *
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'scrimp' has no attribute {name!r}")
        import scrimp.library

        return getattr(scrimp.library, name)

    def __dir__():
        return [*__all__, "__version__"]
