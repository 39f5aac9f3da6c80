from support.isolation import use  # noqa: F401
