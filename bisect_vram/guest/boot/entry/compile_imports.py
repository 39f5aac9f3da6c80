"""The file given to Python to compile a script's imports ahead of it."""

import importlib

if __name__ == "__main__":
    importlib.import_module("sitecustomize")
    importlib.import_module("_bisect_vram.boot.compile_ahead").main()
