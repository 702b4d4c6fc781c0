"""The pipeline graphs: run locally, compiled or scheduled."""
