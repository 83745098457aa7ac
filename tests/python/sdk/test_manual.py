import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [
    it for it in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")] if "```python" in it.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_one_after_another(page):
    program = "".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    )
    # The page on tracing reads its own spans, from memory.
    env = os.environ | {"OTEL_SDK_DISABLED": "false"}
    subprocess.run([sys.executable, "-c", program], env=env, check=True)
