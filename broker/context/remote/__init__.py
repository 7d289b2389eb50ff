"""Services that are asked over the network, and only when the settings name them."""
