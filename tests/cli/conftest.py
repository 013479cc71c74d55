import pytest


@pytest.fixture
def command(command):
    """Here every call starts the installed program afresh, so that a missing import shows."""
    command.launcher = None
    return command
