"""No saved work is lost to another writer, and links and permissions survive a write."""

import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from maetad_env import storage

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and permissions")


def save(folder, number):
    storage.save_folder(folder, "item", 1, {"number": number}, {"x": np.full(1000, number)})


def load(folder):
    description, arrays = storage.load_folder(folder, "item", 1)
    assert set(arrays["x"]) == {description["number"]}
    return description["number"]


def test_writers_and_readers_at_once_always_meet_a_whole_item(tmp_path):
    save(tmp_path, 0)
    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(save, tmp_path, number) for number in range(60)]
        seen = set()
        while not all(write.done() for write in writes):
            seen.add(load(tmp_path))
    assert [write.result() for write in writes] and len(seen) > 1
    assert load(tmp_path) in range(60)
    assert len([*tmp_path.iterdir()]) == 2


def test_a_reader_that_a_writer_overtakes_gets_the_new_item(tmp_path, monkeypatch):
    save(tmp_path, 1)
    read_json = storage.read_json

    def overtaken(path):
        content = read_json(path)
        save(tmp_path, 2)
        return content

    monkeypatch.setattr(storage, "read_json", overtaken)
    assert load(tmp_path) == 2


def test_a_lock_that_is_taken_refuses_whoever_will_not_wait(tmp_path):
    refusal = pytest.raises(BlockingIOError, match="in use by another run")
    with storage.locked(tmp_path, "run"), refusal, storage.locked(tmp_path, "run", wait=False):
        pass
    with storage.locked(tmp_path, "run", wait=False):
        save(tmp_path, 1)
    assert len([*tmp_path.iterdir()]) == 2


@posix
@pytest.mark.parametrize("mode", [None, 0o600, 0o664, 0o444])
def test_a_write_through_a_link_reaches_its_target_and_keeps_the_mode(tmp_path, mode):
    target, link = tmp_path / "elsewhere" / "real", tmp_path / "link.json"
    link.symlink_to(target)
    if mode:
        storage.write_json(target, "old")
        target.chmod(mode)
    storage.write_json(link, "new")
    assert link.is_symlink() and storage.read_json(target) == "new"
    (plain := tmp_path / "plain").touch()
    assert stat.S_IMODE(target.stat().st_mode) == (mode or stat.S_IMODE(plain.stat().st_mode))


@posix
@pytest.mark.parametrize("linked", ["", "item.json"])
def test_an_item_saved_through_a_link_loads_from_both_sides_and_stays_private(tmp_path, linked):
    real, other = tmp_path / "real", tmp_path / "other"
    save(real, 1)
    (real / "item.json").chmod(0o600)
    (other / linked).parent.mkdir(exist_ok=True)
    (other / linked).symlink_to(real / linked)
    save(other, 2)
    assert load(real) == load(other) == 2
    assert [stat.S_IMODE(path.stat().st_mode) for path in real.iterdir()] == [0o600] * 2


@posix
def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    for name in ("pipe", "loop"):
        with pytest.raises(OSError, match="not a regular file"):
            storage.write_bytes(tmp_path / name, b"")
