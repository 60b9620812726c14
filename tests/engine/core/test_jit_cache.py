import json
import os
import subprocess
import sys

import pytest

SOURCES = {
    "constants.py": "import numpy as np\nOFFSET = 0\nSCALE = 1\nTABLE = np.zeros(2000, np.int64)\n",
    "records.py": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    first: int\n    second: int\n",
    "extension.py": """
from numba import types
from numba.extending import intrinsic

@intrinsic
def get_zero(typing_context):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, 0)
""",
    "callee.py": """
from modescope.engine.core.jit import jit_inline

@jit_inline
def get_step(default=0):
    return 1 + default
""",
    "caller.py": """
import numpy as np
from loops import constants
from loops.callee import get_step
from loops.constants import OFFSET, TABLE
from loops.extension import get_zero
from modescope.engine.core.jit import jit, jit_no_alloc

@jit
def fill(count):
    return np.full(count, get_step() * constants.SCALE + OFFSET + TABLE[1000] + get_zero())

@jit_no_alloc
def double(value):
    return 2 * value

@jit_no_alloc
def get_first(pair):
    return pair.first
""",
}
SCRIPT = """
import json, sys
from loops.caller import *
from loops.records import Pair
{setup}
values = {expression}
misses = sum(len(function.stats.cache_misses) for function in (fill, double, get_first))
print(json.dumps([values, misses]))
"""


class Package:
    """A package of JIT functions, which fresh processes run."""

    def __init__(self, root):
        self.root, self.cache_directory = root, root / "cache"
        (root / "loops").mkdir()
        for name, source in SOURCES.items():
            (root / "loops" / name).write_text(source)

    def edit(self, name, old, new):
        path = self.root / "loops" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def start(self, expression, setup=""):
        command = [sys.executable, "-B", "-c", SCRIPT.format(expression=expression, setup=setup)]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(self.cache_directory)}
        return subprocess.Popen(command, cwd=self.root, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def run(self, expression, setup=""):
        return read_result(self.start(expression, setup))

    def list_entries(self):
        return sorted(self.cache_directory.rglob("*.nbc"))


def read_result(process):
    """Return the expression's value and the number of overloads that were compiled."""
    output, errors = process.communicate(timeout=300)
    assert (process.returncode, errors.decode()) == (0, "")
    return tuple(json.loads(output))


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_cached_function_loads_without_the_compiler_and_others_compile_afterwards(package):
    expression = "[fill(2).tolist(), 'numba.np.linalg' in sys.modules]"
    assert package.run(expression) == ([[1, 1], True], 1)
    assert package.run(f"{expression} + [double(2)]") == ([[1, 1], False, 4], 1)


def test_change_to_any_input_of_the_compiler_invalidates_the_entry(package):
    assert package.run("fill(1).tolist()") == ([1], 1)
    for name, old, new, expected in [
        ("callee.py", "return 1", "return 2", 2),
        ("callee.py", "default=0", "default=1", 3),
        ("constants.py", "SCALE = 1", "SCALE = 2", 6),
        ("constants.py", "OFFSET = 0", "OFFSET = 1\n", 7),
        ("constants.py", "np.int64)", "np.int64)\nTABLE[1000] = 1", 8),
        ("extension.py", "int64, 0", "int64, 1", 9),
    ]:
        package.edit(name, old, new)
        assert package.run("fill(1).tolist()") == ([expected], 1)
    assert len(package.list_entries()) == 1
    package.edit("caller.py", "import numpy", "# A comment moves every line.\nimport numpy")
    assert package.run("fill(1).tolist()") == ([9], 0)


def test_reordering_the_fields_of_an_argument_invalidates_the_entry(package):
    expression = "get_first(Pair(first=1, second=2))"
    assert package.run(expression) == (1, 1)
    package.edit("records.py", "first: int\n    second: int", "second: int\n    first: int")
    assert package.run(expression) == (1, 1)


def test_process_that_outlives_an_upgrade_does_not_cache_old_code_as_new(package):
    upgrade = f"open('loops/callee.py', 'w').write({SOURCES['callee.py'].replace('return 1', 'return 2')!r})"
    assert package.run("fill(1).tolist()", setup=upgrade) == ([1], 1)
    assert package.run("fill(1).tolist()") == ([2], 1)


def test_empty_truncated_corrupt_and_swapped_entries_are_rebuilt(package):
    expression = "[str(double(value)) for value in (1, 1.5, 2j, np.float32(4), np.uint8(5))]"
    expected = ["2", "3.0", "4j", "8.0", "10"]
    assert package.run(expression) == (expected, 5)
    empty, truncated, corrupt, swapped, intact = package.list_entries()
    empty.write_bytes(b"")
    truncated.write_bytes(truncated.read_bytes()[:-100])
    contents = bytearray(corrupt.read_bytes())
    contents[500] ^= 1
    corrupt.write_bytes(contents)
    swapped.write_bytes(intact.read_bytes())
    assert package.run(expression) == (expected, 4)
    assert package.run(expression) == (expected, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="Needs RLIMIT_FSIZE.")
def test_failed_write_is_survived_and_repaired(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert package.run("double(2)", setup=limit) == (4, 1)
    assert package.run("double(2)") == (4, 1)
    assert package.run("double(2)") == (4, 0)


def test_function_runs_with_no_writable_cache_directory(package):
    package.cache_directory.write_text("A file blocks the directory.")
    setup = "import numba; numba.config.CACHE_LOCATOR_CLASSES = 'UserProvidedCacheLocator'"
    assert package.run("double(2)", setup=setup) == (4, 1)


def test_concurrent_processes_each_cache_their_own_overloads(package):
    processes = [package.start(f"[double({first}), double({second})]") for first, second in [(1, 1.25), (1.25, 1)]]
    assert [read_result(process)[0] for process in processes] == [[2, 2.5], [2.5, 2]]
    assert package.run("[double(1), double(1.25)]") == ([2, 2.5], 0)


def test_fingerprints_of_the_engine_are_the_same_in_every_process():
    code = """
import sys
import modescope.engine.warm_up
from numba.extending import is_jitted
from modescope.engine.core.jit_fingerprint import compute_fingerprint
modules = [module for name, module in sys.modules.items() if name.startswith("modescope.")]
for function in {value for module in modules for value in vars(module).values() if is_jitted(value)}:
    print(function.__name__, compute_fingerprint(function).hex())
"""
    first, second = (set(subprocess.check_output([sys.executable, "-c", code]).splitlines()) for _ in range(2))
    assert len(first) > 100
    assert first == second
