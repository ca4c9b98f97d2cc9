import os

from acp_server.snapshots.blobs import Blobs

TEXT = b"".join(b"%d = %d\r\n" % (n, pow(7, n, 2**61 - 1)) for n in range(5000))


def test_versions_of_a_large_file_share_their_room(tmp_path):
    versions = [TEXT.replace(b"\n%d00 =" % n, b"\nnew\n=") for n in range(20)]
    names = [Blobs(tmp_path).add(data) for data in versions]

    assert [Blobs(tmp_path).get(name) for name in names] == versions
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < len(TEXT)


def test_a_difference_keeps_its_base_and_is_stored_anew_without_it(tmp_path):
    blobs = Blobs(tmp_path)
    base = tmp_path / blobs.add(TEXT)
    os.utime(base, (0, 0))
    name = blobs.add(TEXT + b"more")
    assert base.stat().st_mtime >= (tmp_path / name).stat().st_mtime

    base.write_bytes(b"")
    assert blobs.get(name) is None
    assert blobs.get(blobs.add(TEXT + b"more")) == TEXT + b"more"
