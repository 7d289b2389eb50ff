"""Filters evaluated on batches of results, and the messages that subscribers are sent."""
