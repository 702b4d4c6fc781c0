"""Export, registry, model server and Ranker."""
