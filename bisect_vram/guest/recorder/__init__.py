"""Records why memory is used, in a run whose figures enter no verdict.

Each process that uses the device writes a ``RECORD_FILE`` and a ``SNAPSHOT_FILE``; ``explain.record`` describes them.
"""

from types import ModuleType

from ..imports import after_import
from ..protocol import RecorderSettings


def start(settings: RecorderSettings) -> None:
    def attach(torch: ModuleType) -> None:
        from .recorder import Recorder

        Recorder(torch, settings).install()

    after_import("torch", attach)
