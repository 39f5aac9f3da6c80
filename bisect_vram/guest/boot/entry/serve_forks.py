"""The file given to Python to start a fork server."""

import importlib

if __name__ == "__main__":
    importlib.import_module("_bisect_vram.boot.fork_server").main()
