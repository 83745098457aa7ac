import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "gateway"))
os.environ.update(LANGSMITH_TRACING="false", NO_PROXY="127.0.0.1")
