"""What runs in the peers' environment, `.venv-peers`, where fancycle is not installed."""
