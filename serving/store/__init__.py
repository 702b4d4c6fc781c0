"""Users' recent histories, kept in a file or in Redis."""
