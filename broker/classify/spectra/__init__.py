"""Reading spectra, and typing those of stars."""
