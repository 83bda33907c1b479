import io
import sys

import pytest

from xgail_lib.support.progress import progress_bar


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written(stream, monkeypatch, show=True):
    monkeypatch.setattr(sys, "stderr", stream)
    bar = progress_bar(range(20, 60), "Training", show, total=60, initial=20, mininterval=0)
    for step in bar:
        bar.set_postfix_str(f"loss {step}")
    assert step == 59
    return stream.getvalue()


def test_a_log_gets_one_plain_line(monkeypatch):
    assert written(io.StringIO(), monkeypatch) == "Training: from 20/60\n"


def test_a_terminal_gets_a_moving_bar(monkeypatch):
    drawn = written(Terminal(), monkeypatch)
    assert "\rTraining" in drawn and "40/60" in drawn and "100%" in drawn and "from" not in drawn


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
def test_nothing_is_written_unless_asked(stream, monkeypatch):
    assert written(stream(), monkeypatch, show=False) == ""
