"""Compiled loops: they agree with their plain Python, and follow changes to what they import."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from broker.formats.files import walk
from broker.formats.reader import PacketReader
from broker.ml import compiling
from broker.ml.linear import solve_each
from broker.ml.loops import Loop
from broker.simulate.packets import rubin_packet
from schemas.alerts import POINT


def test_a_kernel_is_compiled_anew_when_what_it_imports_changes(tmp_path):
    (tmp_path / "broker" / "ml").mkdir(parents=True)
    (tmp_path / "broker" / "__init__.py").touch()
    (tmp_path / "broker" / "ml" / "compiling.py").write_text(Path(compiling.__file__).read_text())
    (tmp_path / "broker" / "middle.py").write_text("from broker.far import (\n    LIMIT,\n)\n")
    (tmp_path / "broker" / "near.py").write_text(
        "from broker.middle import LIMIT\nfrom broker.ml.compiling import kernel\n"
        "print(kernel(lambda: LIMIT)())"
    )

    def answer(limit):
        (tmp_path / "broker" / "far.py").write_text(f"LIMIT = {limit}")
        command = [sys.executable, "-Bm", "broker.near"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return int(done.stdout), compiling.NOTICE in done.stderr

    assert [answer(limit) for limit in (1, 1, 2)] == [(1, True), (1, False), (2, True)]


@pytest.mark.parametrize("folder", ["rubin/v10.0*", "ztf/v4*"])
def test_packets_read_the_same_without_numba(data, monkeypatch, folder):
    packets = list(walk(sorted((data / "packets").glob(f"{folder}/*.avro"))))[:20]
    read = []
    for way in ("plain", "compiled"):
        monkeypatch.setattr(Loop, "over", lambda loop, rows, way=way: getattr(loop, way))
        read.append(PacketReader(compile_after_bytes=0).read(packets).alerts.points.rows)
    assert np.isfinite(read[0]["flux_njy"]).sum() > 20
    for name in POINT.names:
        np.testing.assert_array_equal(read[0][name], read[1][name], name)


def test_one_small_packet_is_read_without_loading_numba():
    program = (
        "import sys; from broker.formats.reader import PacketReader, Packet;"
        "print(len(PacketReader().read([Packet(sys.stdin.buffer.read(), '')]).alerts),"
        " 'numba' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", program], input=rubin_packet(1, 2))
    assert said.split() == [b"1", b"False"]


def test_systems_side_by_side_are_solved_as_each_alone():
    random = np.random.default_rng(0)
    factors, vectors = random.normal(size=(11, 5, 7)), random.normal(size=(11, 1, 5))
    matrices = factors @ factors.mT
    systems = np.concatenate([matrices, vectors], axis=1).transpose(1, 2, 0).copy()
    products = solve_each(systems)
    expected = np.linalg.solve(matrices, vectors.mT)
    assert pytest.approx(expected[..., 0]) == systems[5].T
    assert products == pytest.approx((vectors @ expected).ravel())
