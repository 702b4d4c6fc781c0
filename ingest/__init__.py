"""Users' files to the canonical day-partitioned log."""
