"""Gets our code into measured processes, whether they start cold or are forked."""

import importlib
import json
import os

from .. import output
from ..protocol import SETTINGS_VARIABLE, Settings


def start_guests() -> None:
    """A fork server starts only those that its imports need. Each of its children then starts its own."""
    if SETTINGS_VARIABLE in os.environ:
        with open(os.environ[SETTINGS_VARIABLE], encoding="utf-8") as file:
            settings: Settings = json.load(file)
        output.folder = settings["out"]
        for name, own_settings in settings["guests"]:
            importlib.import_module(f"..{name}", __name__).start(own_settings)
