"""FastAPI routers and the web console."""
