"""What the workers' common parent loads before it forks them, so that they share its memory."""

import gc

from broker.formats.reader import PacketReader
from workers.processes import WORKERS, opener

for name in WORKERS:
    opener(name)
PacketReader().warm_up()  # and with it Numba, which is half of an idle worker
gc.freeze()  # or each worker's first collection would copy every page
