import sys

import numpy as np
import pytest

from logitserve.errors import InputError
from logitserve.execution.memory import MemoryBudget, available_memory, private_memory

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ("1GiB", 2**30),
        ("1.5 gib", 3 * 2**29),
        ("512M", 2**29),
        ("512Mi", 2**29),
        ("800MB", 8 * 10**8),
        ("300000000", 3 * 10**8),
    ],
)
def test_sizes(size, expected):
    assert MemoryBudget.of(size).size == expected


@pytest.mark.parametrize("size", ["", "lots", "0", "-1G", "1,5G", "4 GiBs", "512", "9" * 400])
def test_what_is_no_size_is_refused(size):
    with pytest.raises(InputError, match="such as 512MiB"):
        MemoryBudget.of(size)


def test_a_bound_that_cannot_be_met_is_said_to_be(caplog):
    MemoryBudget.of("10MiB")
    assert "will exceed 10MiB" in caplog.text


@linux
@pytest.mark.parametrize(
    ("limit", "figures"),
    [
        ("memory.max", "file 900\nanon 100"),
        ("memory.high", "file 900\nanon 100"),
        ("memory/memory.limit_in_bytes", "cache 900\ntotal_rss 100"),
    ],
)
def test_a_container_limits_what_is_available_and_its_file_cache_does_not(tmp_path, limit, figures):
    path = tmp_path / limit
    path.parent.mkdir(exist_ok=True)
    path.with_name("memory.stat").write_text(figures)
    path.write_text("1000")
    assert available_memory(tmp_path) == 900
    path.write_text("max")
    assert available_memory(tmp_path) > 2**20


@linux
def test_room_is_judged_by_what_the_process_holds():
    budget = MemoryBudget(3 * private_memory() + 2**27)
    assert budget.has_room_for_rows()
    ballast = np.ones(budget.size // 2, np.uint8)
    assert not budget.has_room_for_rows()
    del ballast
    assert budget.has_room_for_rows()
