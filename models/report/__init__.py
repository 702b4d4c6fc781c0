"""The model report: how a model trained, how well it predicts, and what it learnt."""
