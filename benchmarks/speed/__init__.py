"""The speed table: us and the peers on the same data, sizes and cores, taking turns."""
