"""Config, workspace and errors."""
