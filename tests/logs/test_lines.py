"""Lines come whole, and are read alike, wherever the blocks end."""

import io
import random
from pathlib import Path

import pytest

from scrimp.logs import lines
from support.splitting import read_in_runs

CASES = Path(__file__).parents[1] / "cases"
LIMIT = 40


@pytest.fixture
def small_blocks(monkeypatch):
    def of(size):
        monkeypatch.setattr(lines, "_BLOCK_BYTES", size)
        monkeypatch.setattr(lines, "_BUFFER_BYTES", size)
        monkeypatch.setattr(lines, "_spare", [])

    return of


def cut(content):
    for block in lines.blocks(io.BytesIO(content), LIMIT):
        if isinstance(block, int):
            yield block
        else:
            yield from [block.copy()] if block.is_unfinished else block.decoded(bytes)


@pytest.mark.parametrize("seed", range(5))
def test_each_line_comes_whole_or_as_its_length(small_blocks, seed):
    rng = random.Random(seed)
    for _ in range(300):
        small_blocks(rng.randrange(1, 100))
        given = [b"%d" % n * rng.randrange(60) + b"\n" for n in range(rng.randrange(10))]
        given += [b"x" * rng.choice([1, LIMIT - 1, 90])] * rng.randrange(2)
        expected = [line if len(line) <= LIMIT else len(line) for line in given]
        assert list(cut(b"".join(given))) == expected


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_readers_keep_nothing_that_the_next_block_overwrites(small_blocks, agent):
    logs = sorted(CASES.glob(f"**/{agent}-*/**/*.jsonl"))
    whole = [read_in_runs(agent, log.name, log.read_bytes()) for log in logs]
    assert sum(len(turns) for turns, *_ in whole) > 20
    small_blocks(64)
    assert [read_in_runs(agent, log.name, log.read_bytes()) for log in logs] == whole
