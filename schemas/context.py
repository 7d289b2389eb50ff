"""What the archives say of an object, as the numbers that the cascade and the filters read."""

import numpy as np

from schemas.tree import TREE

CONTEXT = np.dtype(
    [
        # Natural log of how much likelier the catalogue evidence is under each of TREE.leaves.
        # Zero where the archives are silent.
        ("log_ratio", "<f4", (len(TREE.leaves),)),
        ("galactic_latitude_deg", "<f4"),
        ("ebv_mag", "<f4"),
        ("star_separation_arcsec", "<f4"),
        ("galaxy_separation_arcsec", "<f4"),
        ("host_separation_arcsec", "<f4"),
        ("host_offset_radii", "<f4"),
        ("host_redshift", "<f4"),
        ("host_distance_mpc", "<f4"),
        ("asteroid_separation_arcsec", "<f4"),
    ]
)
"""A float is NaN where unknown. Stored as it stands, so a change is a change of stored format."""
