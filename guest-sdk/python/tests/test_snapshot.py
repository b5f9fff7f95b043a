"""What the build loads. Each case has an interpreter of its own, as a build does."""

import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"


def loaded(folder, plugin):
    (folder / "shop").mkdir()
    (folder / "shop/__init__.py").write_text(plugin)
    (folder / "shop/prices.py").write_text("def convert():\n    import colorsys")
    script = f"""
import sys
sys.path[:0] = {[str(folder), str(SOURCE)]!r}
import shop
from pintle_sdk import _snapshot
_snapshot.prepare()
print(*sys.modules)
"""
    ran = subprocess.run([sys.executable, "-ISBc", script], capture_output=True, text=True, check=True)
    return set(ran.stdout.split())


def test_the_imports_in_a_plugins_functions_are_loaded(tmp_path):
    many = "; ".join(f"name_{index}({index}.5)" for index in range(300))
    plugin = f"""
class Shop:
    def open(self):
        def inner():
            from . import prices
        import absent, getopt
        {many}
        from xml import dom
"""
    assert {"shop.prices", "colorsys", "getopt", "xml.dom"} <= loaded(tmp_path, plugin)


def test_what_a_standard_module_imports_late_is_loaded(tmp_path):
    assert "array" in loaded(tmp_path, "import socket")


def test_a_plain_plugin_carries_no_large_module_that_it_cannot_use(tmp_path):
    assert not loaded(tmp_path, "") & {"argparse", "email", "logging", "pathlib", "tracemalloc"}
