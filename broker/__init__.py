"""The broker's parts, from packet readers to the API."""
