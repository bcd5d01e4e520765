"""Regenerates `fixtures/` by running the last format 1 commit: `python -m tests.compatibility.generate_fixtures`.

Needs the git history and Google's emulators. The output differs on every run, since ids and nonces are random.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness import emulators

FORMAT_1_COMMIT = "5719fd8"
DIRECTORY = Path(__file__).parent


def main():
    with tempfile.TemporaryDirectory() as checkout, emulators.run_emulators() as emulator_hosts:
        archive = subprocess.run(
            ["git", "archive", FORMAT_1_COMMIT], cwd=DIRECTORY.parents[1], check=True, capture_output=True
        )
        subprocess.run(["tar", "-x", "-C", checkout], input=archive.stdout, check=True)
        root = Path(checkout)
        import_paths = [root, root / "protos/gen", root / "gateway/src", *root.glob("*/*/src")]
        env = os.environ | emulator_hosts | {"PYTHONPATH": os.pathsep.join(map(str, import_paths))}
        for writer_name in ("format_1_writer.py", "format_1_deletions_writer.py"):
            command = [sys.executable, DIRECTORY / writer_name, DIRECTORY / "fixtures"]
            subprocess.run(command, cwd=checkout, env=env, check=True)


if __name__ == "__main__":
    main()
