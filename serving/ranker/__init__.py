"""The Ranker: candidates in, scores out, and a log of what was shown."""
