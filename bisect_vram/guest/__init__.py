"""All that runs inside a measured environment: Python 3.8, the standard library and torch. See ``protocol``."""
