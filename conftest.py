import os
from pathlib import Path

pytest_plugins = ["waypost_testing.fixtures"]

# So that a process which a test starts runs this source too, in any working folder. Pants gives only relative paths.
_root = Path(__file__).parent
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [*_root.glob("libs/*/"), *_root.glob("services/*/")]))
