from tests.figures import saved_figures  # noqa: F401
