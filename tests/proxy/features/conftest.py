import time

import pytest

from tests.support.claude import Claude


@pytest.fixture
def pause(monkeypatch):
    """Move the wall clock on by some minutes."""

    def move_on(minutes):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + minutes * 60)

    return move_on


@pytest.fixture
def claude(model):
    return Claude(model)
