import logging

import logitserve
from logitserve import progress


def test_only_long_work_reports_its_passes(iris, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "logitserve")
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 1e6)
    logitserve.fit(*iris, C=1)
    assert "Pass" not in caplog.text
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", -1)
    logitserve.fit(*iris, C=1)
    assert "Pass 2: objective" in caplog.text
