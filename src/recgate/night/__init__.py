"""A night, step by step, with no framework in it: the roster, the answers, the scores, the result."""
