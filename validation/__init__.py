"""Great Expectations suites for the log."""
