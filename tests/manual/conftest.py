import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A recipe's test that passes has run the whole page. A skip or a failure ends at `yield`."""
    yield
    if recipe := item.funcargs.get("recipe"):
        assert recipe.is_finished, "commands were not run"
