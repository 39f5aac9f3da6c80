"""The file given to Python, ``torchrun`` or ``accelerate launch`` in the script's place."""

import importlib

if __name__ == "__main__":
    importlib.import_module("_bisect_vram.probe.script").main()
