"""Write the Python code for every contract into the client package; with --check, fail if it is out of date."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROTOS = Path(__file__).resolve().parent
CLIENT = PROTOS.parent / "libs" / "client"


def generate(target: Path) -> None:
    plugins = Path(sys.executable).parent
    contracts = sorted(path.relative_to(PROTOS) for path in PROTOS.rglob("*.proto"))
    subprocess.run(
        [
            *(sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTOS}"),
            *(f"--plugin={plugins}/protoc-gen-{plugin}" for plugin in ("mypy", "mypy_grpc")),
            *(f"--{language}_out={target}" for language in ("python", "grpc_python")),
            f"--mypy_out=quiet:{target}",
            f"--mypy_grpc_out=quiet,only_sync:{target}",
            *map(str, contracts),
        ],
        check=True,
    )
    for contract in contracts:
        (target / contract.parent / "__init__.py").touch()
        (target / contract.parent.parent / "__init__.py").touch()


def generated_files(root: Path) -> dict[Path, bytes]:
    return {path.relative_to(root): path.read_bytes() for path in root.glob("waypost/*/v*/*_pb2*.py*")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch))
        fresh, committed = generated_files(Path(scratch)), generated_files(CLIENT)
        if check:
            if fresh != committed:
                sys.exit("The generated code differs from the protos. Run: .venv/bin/python protos/generate.py")
            return
        for leftover in committed.keys() - fresh.keys():
            (CLIENT / leftover).unlink()
        shutil.copytree(scratch, CLIENT, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
