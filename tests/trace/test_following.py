import gzip
import os
import shutil

import pytest

from tests.samples import CACHE, append, compilation, counts, launch, line_of, ndjson, write
from tritontui.ir.stages import STAGES
from tritontui.trace.index import TraceIndex
from tritontui.trace.log import SHRINK_GRACE_SECONDS


class Follower:
    def __init__(self, path):
        self.now = 0.0
        self.index = TraceIndex([str(path)], STAGES, follow=True, clock=lambda: self.now)

    def look(self, after=1.0):
        self.now += after
        self.index.read_all()
        return counts(self.index)


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "run" / "a.ndjson", compilation("k"), launch("k"), launch("k"))


def test_it_waits_for_a_path_and_finds_new_files(tmp_path):
    follower = Follower(tmp_path / "later")
    assert (follower.look(), follower.index.waiting_for) == ({}, [str(tmp_path / "later")])
    write(tmp_path / "later" / "a.ndjson", launch("k"))
    assert follower.look() == {"k": 1}
    assert follower.index.kernels[0].status == "launch-only"
    write(tmp_path / "later" / "deeper" / "b.ndjson", compilation("k"))
    assert follower.look() == {"k": 1}
    assert (follower.index.kernels[0].status, follower.index.waiting_for) == ("ok", [])


def test_a_half_written_line_is_no_damage(log):
    follower, line = Follower(log), line_of(launch("k"))
    append(log, line[:40])
    assert (follower.look(), follower.index.skipped) == ({"k": 2}, [])
    append(log, line[40:])
    assert (follower.look(), follower.index.skipped) == ({"k": 3}, [])


def test_following_can_start_late(log):
    follower, line = Follower(log), line_of(launch("k"))
    follower.index.following = False
    append(log, line[:40])
    assert (follower.look(), len(follower.index.skipped)) == ({"k": 2}, 1)
    follower.index.following = True
    append(log, line[40:])
    assert (follower.look(), follower.index.skipped) == ({"k": 3}, [])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("launches", [0, 2, 50])
def test_a_file_written_over_is_read_afresh(pack, launches, log):
    log.write_bytes(pack(log.read_bytes()))
    follower = Follower(log)
    follower.look()
    log.write_bytes(pack(ndjson(compilation("n"), *[launch("n")] * launches)))
    assert follower.look(0.1) == {"n": launches}


def test_a_truncation_that_lasts(log):
    follower = Follower(log)
    follower.look()
    os.truncate(log, len(line_of(compilation("k"))))
    assert follower.look() == {"k": 2}
    assert follower.look(SHRINK_GRACE_SECONDS + 1) == {"k": 0}
    append(log, line_of(launch("k")))
    assert follower.look() == {"k": 1}


@pytest.mark.parametrize("stale_size", [0, 100, 600])
def test_a_size_that_is_briefly_old_causes_no_reload(log, stale_size):
    follower, whole = Follower(log), log.read_bytes()
    follower.look()
    (kernel,) = follower.index.kernels
    os.truncate(log, stale_size)
    assert follower.look() == follower.look() == {"k": 2}
    append(log, whole[stale_size:] + line_of(launch("k")))
    assert follower.look() == follower.look(60) == {"k": 3}
    assert follower.index.kernels == [kernel]


@pytest.mark.parametrize("whole_folder", [False, True])
def test_rotation(log, whole_folder):
    follower = Follower(log.parent if whole_folder else log)
    follower.look()
    rotated = log.rename(log.with_name("a.ndjson.1"))
    append(rotated, line_of(launch("k")))
    write(log, launch("k"), compilation("new"))
    assert follower.look() == follower.look() == {"k": 4, "new": 0}


def test_a_deleted_file_stays_readable(log):
    follower = Follower(log)
    follower.look()
    log.unlink()
    assert follower.look() == {"k": 2}
    assert "body of k" in follower.index.kernels[0].load().source.text
    write(log, compilation("new"))
    assert follower.look() == {"k": 2, "new": 0}


def test_a_cache_that_is_being_filled(tmp_path):
    original = next(CACHE.glob("MLOW*"))
    (folder := tmp_path / "cache" / original.name).mkdir(parents=True)
    follower = Follower(tmp_path / "cache")
    shutil.copy(original / "add.ttir", folder)
    assert follower.look() == {}
    for file in original.iterdir():
        shutil.copy(file, folder)
    assert follower.look(60) == {"add": 0}
    assert follower.index.kernels[0].hash.startswith("62dd6fd0")
