import re
import runpy
from pathlib import Path


def test_the_example_in_the_reference_passes_its_own_test(tmp_path):
    page = (Path(__file__).parents[3] / "docs/python-sdk.md").read_text()
    (tmp_path / "example.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    runpy.run_path(str(tmp_path / "example.py"))["test_a_greeting_becomes_a_config_map"]()
