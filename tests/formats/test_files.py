import gzip
import json
import os
import random
import subprocess
import sys
import tarfile
from io import BytesIO

import pytest
from typer.testing import CliRunner

from broker.formats import limits
from broker.formats.files import walk
from broker.simulate.packets import voevent_packet, ztf_packet
from schemas.alerts import Packet
from schemas.errors import InvalidInputError
from tests.formats.fuzz import mutate_bytes
from tests.formats.reading import READER
from tocsin.cli.inspect import app


def archive(path, files, mode="w"):
    with tarfile.open(path, mode) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, BytesIO(data))
    return path


def found(*paths):
    return [item.data if isinstance(item, Packet) else item.reason for item in walk(paths)]


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_folders_are_read_in_order_and_archives_by_their_content(tmp_path, mode):
    (tmp_path / "b").mkdir()
    archive(
        tmp_path / "b" / "night", {"x/2": b"two", "x/._2": b"hidden", "x/1" * 60: b"three"}, mode
    )
    (tmp_path / "c.gz").write_bytes(gzip.compress(b"four"))
    (tmp_path / "a").write_bytes(b"one")
    (tmp_path / ".hidden").write_bytes(b"hidden")
    (tmp_path / "b" / "up").symlink_to(tmp_path)
    assert found(tmp_path) == [b"one", b"two", b"three", b"four"]
    assert list(walk([tmp_path]))[1].origin == f"{tmp_path}/b/night:x/2"


def test_a_missing_path_is_an_error_before_anything_is_read(tmp_path):
    with pytest.raises(InvalidInputError, match=r"no such file or folder: .*absent"):
        walk([tmp_path, tmp_path / "absent"])


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
@pytest.mark.parametrize("kept", [15 * 1536, 15 * 1536 + 100, 15 * 1536 + 900])
def test_a_truncated_archive_keeps_what_came_before(tmp_path, mode, kept):
    files = {str(i): random.Random(i).randbytes(1024) for i in range(40)}
    path = archive(tmp_path / "night", files, mode)
    path.write_bytes(path.read_bytes()[:kept])
    *packets, last = found(path)
    assert len(packets) >= 15
    assert packets == list(files.values())[: len(packets)]
    assert "cut short" in last


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_no_mutant_of_an_archive_raises(tmp_path, mode):
    path = archive(tmp_path / "night", {"é" * 120: b"one", "b": b"two"}, mode)
    sound, draws = path.read_bytes()[:3500], random.Random(0)
    for _ in range(300):
        path.write_bytes(mutate_bytes(sound, draws))
        assert all(item.origin.isprintable() for item in walk([path]) if isinstance(item, Packet))


def test_a_damaged_file_is_kept_with_its_bytes(tmp_path):
    damaged = gzip.compress(ztf_packet())[:-20]
    (tmp_path / "a.gz").write_bytes(damaged)
    (rejection,) = walk([tmp_path])
    assert rejection.packet.data == damaged


def test_what_is_not_a_file_is_reported(tmp_path):
    (tmp_path / "dangling").symlink_to(tmp_path / "absent")
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    os.mkfifo(tmp_path / "pipe")
    assert ["not a regular file" in reason for reason in found(tmp_path)] == [True] * 3


def test_files_that_are_not_packets_get_a_plain_reason(tmp_path):
    for name, text in {"README.md": "# Night", "a.avsc": "{}", "b.CSV": "a,b", "c": "?"}.items():
        (tmp_path / name).write_text(text)
    reasons = [rejection.reason for rejection in READER.read(list(walk([tmp_path]))).rejections]
    assert [reason.startswith("not a packet") for reason in reasons] == [True] * 4


def test_archives_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PACKET_BYTES", limits.MIB)
    large = archive(tmp_path / "large", {"a": bytes(2 * limits.MIB), "b": b"next"}, "w:gz")
    assert found(large) == ["the file is larger than the limit of 1 MiB", b"next"]
    bomb = archive(tmp_path / "bomb", {str(i): bytes(limits.MIB) for i in range(9)}, "w:bz2")
    assert found(bomb)[-1] == "the archive expands more than 1000 times"
    named = archive(tmp_path / "named", {"a" * 2 * limits.MIB: b""})
    assert found(named) == ["a header in the archive is larger than the limit of 1 MiB"]


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TOCSIN_HOME", str(tmp_path / "home"))


def test_inspect_prints_a_line_for_each_alert(tmp_path):
    for name, data in {"a": ztf_packet(2**60), "b": b"?", "c": voevent_packet(ra=None)}.items():
        (tmp_path / name).write_bytes(data)
    result = CliRunner().invoke(app, [str(tmp_path), "--format", "json"])
    first, second = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, first["id"], second["ra"]) == (0, str(2**60), None)
    assert first.keys() >= {"format", "role", "time", "error_radius_deg", "photometry", "warnings"}
    assert f"{tmp_path / 'b'}: not a packet" in result.stderr
    for form in ("table", "csv"):
        assert str(2**60) in CliRunner().invoke(app, [str(tmp_path), "--format", form]).stdout
    assert CliRunner().invoke(app, [str(tmp_path / "b")]).exit_code == 1


def test_inspecting_one_packet_loads_no_heavy_library(tmp_path):
    (tmp_path / "a").write_bytes(ztf_packet())
    command = [sys.executable, "-X", "importtime", "-m", "tocsin", "inspect", tmp_path / "a"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {"numba", "astropy", "scipy", "pyarrow", "httpx"} & set(imports.split())
