"""Point-in-time requests and the TF Transform graph."""
