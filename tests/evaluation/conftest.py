from tests.diagnostics.conftest import copied, mixed, model, panel  # noqa: F401
