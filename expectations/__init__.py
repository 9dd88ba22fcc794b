"""Great Expectations suites, which judge profiles computed in DuckDB."""
