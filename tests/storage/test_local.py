import errno
import os
import threading

import pytest

from recordsmith import storage
from recordsmith.storage import local


def test_a_sync_that_fails_in_the_background_fails_the_file(monkeypatch):
    writer = threading.current_thread()

    def fsync(descriptor):
        if threading.current_thread() is not writer:
            raise OSError(errno.EIO, "the disk failed")

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(local, "_SYNC_BYTES", 1)
    with pytest.raises(OSError, match="the disk failed"):
        storage.write("shard", b"records")
    assert os.listdir() == []
