from tests.support.figures import saved_figures  # noqa: F401
