"""The public data sets behind the shipped model, and how training steps around their traps."""

from dataclasses import dataclass

TRANSIENT_NODES = ("transient", "supernova")


@dataclass(frozen=True, slots=True)
class Handling:
    """How a data set may be used. The defaults suit a user's own."""

    barred_nodes: tuple[str, ...] = ()
    total_light: bool = False
    """Its `mag` is total light, though its survey's alerts are differences."""
    simulated: bool = False
    """Its alerts are simulated from denser photometry, so it is thinned and counts for less."""
    fold_columns: tuple[str, ...] = ("fold_group",)
    most_per_class: int = 1000
    """The objects of one class that it may bring to a node where it meets other sets."""
    used: bool = True


_SIMULATED = Handling(simulated=True, most_per_class=300)
REFERENCE = {
    "ztf-transients": Handling(),
    # Its classes follow the night or filter that each packet came from.
    "ztf-stream": Handling(barred_nodes=("supernova",), fold_columns=("origin",)),
    # Only what is not a type Ia has a long history here.
    "ztf-fink-tns": Handling(barred_nodes=TRANSIENT_NODES, most_per_class=400),
    # Chosen by a search for cataclysmic variables, and without light curves.
    "ztf-lasair-context": Handling(barred_nodes=TRANSIENT_NODES, most_per_class=300),
    "ztf-agn-forced": _SIMULATED,
    "ztf-blazar-alerts": _SIMULATED,
    "ztf-dr-periodic": Handling(total_light=True, simulated=True, barred_nodes=("periodic",)),
    "crts-transients": Handling(),
    "crts-periodic-south": Handling(most_per_class=500),
    # The first has no class but "not listed", and the second neither curves nor packet context.
    "crts-non-transients": Handling(used=False),
    "fleet-host-context": Handling(used=False),
}


def handling_of(name: str) -> Handling:
    """By the name of the data set's folder."""
    return REFERENCE.get(name, Handling())
