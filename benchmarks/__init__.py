"""kgvqa against plain baselines, timed in one run. docs/speed.md gives the results."""
