"""kgvqa against plain baselines, timed in one run. docs/speed.md gives the results."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "scripts"))  # For its Neo4j server.
