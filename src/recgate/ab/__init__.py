"""The online stage. `plan` sizes a test; `stage` starts, assigns, analyses and rolls it out."""
