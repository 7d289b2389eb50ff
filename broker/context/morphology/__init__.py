"""Whether a host galaxy is elliptical or spiral, from its image."""
