import pytest

from tests.routes import fresh_programs, launched, route  # noqa: F401


@pytest.fixture(autouse=True)
def no_programs_from_forced_routes(request):
    request.getfixturevalue("fresh_programs")
