import subprocess
import sys
from pathlib import Path

from scripts import PAY, follows

EXAMPLES = Path(__file__).parents[3] / "examples/python"


def pytest_generate_tests(metafunc):
    drivers = metafunc.config.getoption("frameworks").split(",")
    examples = [it for it in EXAMPLES.glob("*_agent.py") if it.stem[: -len("_agent")] in drivers]
    assert examples
    metafunc.parametrize("example", sorted(examples), ids=lambda path: path.name)


def test_the_example_pays_once_when_its_model_asks_twice(example, provider):
    provider.model = follows(PAY, PAY)
    printed = subprocess.run([sys.executable, example], check=True, stdout=subprocess.PIPE).stdout
    assert printed.count(b"Paying 120 for inv-7") == 1
    assert b"Done." in printed
