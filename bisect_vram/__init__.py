"""Find the package, release and commit that changed your GPU memory use."""

__version__ = "0.1.0"
