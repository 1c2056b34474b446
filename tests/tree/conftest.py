from tests.routes import fresh_programs, launched  # noqa: F401
