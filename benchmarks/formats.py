"""What reading costs: CPU per alert against the yardsticks, in large and small batches.

Run as `python -m benchmarks.formats`. With polars-avro installed, its decoding is timed too.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fastavro
from fastavro.schema import expand_schema

from benchmarks import loads
from broker.formats.files import walk
from broker.formats.reader import PacketReader
from schemas.alerts import Packet

BATCH_SIZES = (500, 16, 1)
REPEATS = 3


def cpu_us(work: Callable[[], object], items: int) -> float:
    """The least CPU time per item in a few runs."""
    best = float("inf")
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        best = min(best, time.process_time() - start)
    return best / items * 1e6


def reader_us(reader: PacketReader, load: Sequence[bytes], size: int) -> float:
    """Packets to finished alerts."""
    packets = [Packet(data, "") for data in load]
    batches = [packets[i : i + size] for i in range(0, len(packets), size)]
    return cpu_us(lambda: [len(reader.read(batch).alerts) for batch in batches], len(packets))


def written_out(schema: str) -> Any:
    """The schema with no references to named types, which polars-avro cannot follow."""
    text, numbers = json.dumps(expand_schema(json.loads(schema))), count()
    return json.loads(
        text, object_hook=lambda t: t | {"name": f"r{next(numbers)}"} if "fields" in t else t
    )


def polars_avro_us(load: Sequence[bytes], size: int, columns: Sequence[str]) -> float:
    """Decoding alone, without cutouts. The packets are joined by schema beforehand, untimed."""
    read_avro = import_module("polars_avro").read_avro
    calls = []
    for start in range(0, min(len(load), 20 * size), size):
        groups: dict[str, list[Any]] = {}
        for data in load[start : start + size]:
            reader = fastavro.reader(BytesIO(data))
            groups.setdefault(reader.metadata["avro.schema"], []).extend(reader)
        for text, records in groups.items():
            file = BytesIO()
            fastavro.writer(file, written_out(text), records)
            wanted = [name for name in columns if name in records[0]]
            calls.append(
                partial(lambda f, c: read_avro(BytesIO(f), columns=c), file.getvalue(), wanted)
            )
    return cpu_us(lambda: [len(call()) for call in calls], min(len(load), 20 * size))


def main() -> None:
    reader = PacketReader()
    reader.warm_up()
    ztf, rubin = list(loads.ztf_load(500)), list(loads.rubin_load(100))
    voevent = list(loads.voevent_load(1000))
    print(
        f"{'CPU µs per alert':<26}{'yardstick':>10}", *(f"{f'batch {n}':>10}" for n in BATCH_SIZES)
    )
    for name, load, yardstick, columns in (
        ("ZTF", ztf, loads.avro_yardstick, ("objectId", "candidate", "prv_candidates", "fp_hists")),
        (
            "Rubin",
            rubin,
            loads.avro_yardstick,
            ("diaSource", "prvDiaSources", "prvDiaForcedSources"),
        ),
        ("VOEvent", voevent, loads.voevent_yardstick, ()),
    ):
        bare = min(yardstick(load, time.process_time) for _ in range(2)) * 1e6
        costs = (f"{reader_us(reader, load, size):>10.0f}" for size in BATCH_SIZES)
        print(f"{name:<26}{bare:>10.0f}", *costs)
        if columns and find_spec("polars_avro"):
            costs = (f"{polars_avro_us(load, size, columns):>10.0f}" for size in BATCH_SIZES)
            print(f"{'  polars-avro, decode only':<36}", *costs)

    with TemporaryDirectory() as temporary:
        folder = loads.write(loads.voevent_load(5000), Path(temporary, "many"))
        walking = cpu_us(lambda: sum(1 for _ in walk([folder])), 5000)
        print(f"walking a folder: {walking:.0f} µs a file")
        one = loads.write(ztf[:1], Path(temporary, "one")) / "00000000.avro"
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "tocsin", "inspect", one], check=True, capture_output=True
        )
        print(f"tocsin inspect on one ZTF packet: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
