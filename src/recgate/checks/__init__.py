"""Data checks: Great Expectations judges one-row profiles, and gives findings."""
