from tests.figures import saved_figures  # noqa: F401
from tests.routes import fresh_programs, launched  # noqa: F401
