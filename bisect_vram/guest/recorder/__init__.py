"""Records why memory is used, without changing how much.

Each process that uses the device writes a ``RECORD_FILE`` and a ``SNAPSHOT_FILE``; ``explain.record`` describes them.
"""

from types import ModuleType

from ..collector import thaw
from ..imports import after_import
from ..protocol import RecorderSettings
from . import lines_reached
from .pacing import Pacer


def start(settings: RecorderSettings) -> None:
    if "lines_of" in settings:
        return lines_reached.watch(settings["lines_of"])
    thaw()  # The whole heap is searched for what holds a tensor.
    pacer = Pacer()

    def attach(torch: ModuleType) -> None:
        # Imported with torch, since most processes of a run never use it.
        from . import operators
        from .recorder import Recorder

        if settings.get("operators"):
            operators.watch(torch)
        elif settings.get("without_graphs"):
            torch.set_grad_enabled(False)
        else:
            Recorder(torch, settings, pacer).install()

    after_import("torch", attach)
