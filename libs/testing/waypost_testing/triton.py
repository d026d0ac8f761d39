"""A real Triton Inference Server on loopback. NVIDIA's wheel holds one, with the Python backend alone."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import uuid
import venv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from waypost_testing.processes import MissingProgramError, free_port, wait_until

# Its backend needs NumPy 1, so these cannot share the project's environment.
_PACKAGES = ("nvidia-pytriton==0.7.0", "numpy==1.26.4", "onnxruntime==1.32.0")
_PYTHON = sysconfig.get_python_version()


class Triton:
    """Polls `repository` every second. `stop` and `start` make an outage; the port stays."""

    def __init__(self, folder: Path) -> None:
        self.repository, self.log = folder / "models", folder / "log"
        self.repository.mkdir()
        self._port = free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.client = InferenceServerClient(self.address, channel_args=[("grpc.max_reconnect_backoff_ms", 200)])
        self._packages, self._memory = _packages(), f"waypost-{uuid.uuid4().hex}"
        # The backend ignores PYTHONPATH, and takes the environment of the first python3 on the PATH.
        self._venv = folder / "venv"
        venv.create(self._venv, symlinks=True)
        (self._venv / f"lib/python{_PYTHON}/site-packages/triton.pth").write_text(str(self._packages))
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        root = self._packages / "pytriton/tritonserver"
        command = [
            str(root / "bin/tritonserver"),
            f"--model-repository={self.repository}",
            f"--backend-directory={root / 'backends'}",
            f"--backend-config=python,shm-region-prefix-name={self._memory}",
            *("--model-control-mode=poll", "--repository-poll-secs=1", "--exit-on-error=false"),
            *("--grpc-address=127.0.0.1", f"--grpc-port={self._port}", "--allow-http=false", "--allow-metrics=false"),
        ]
        environment = {
            "LD_LIBRARY_PATH": f"{sys.base_prefix}/lib:{self._packages / 'nvidia_pytriton.libs'}",
            "PATH": f"{self._venv / 'bin'}:{os.defpath}",
        }
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        wait_until(self._answers, "Triton to start")

    def stop(self) -> None:
        """Without warning, as in a crash."""
        if self._process:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._process = None
        for region in Path("/dev/shm").glob(f"{self._memory}*"):
            region.unlink()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Connections stay open, and nothing answers."""
        self._signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(signal.SIGCONT)

    def wait_until_serving(self, model: str, *versions: str) -> None:
        """Until exactly these versions of the model are ready."""

        def is_serving() -> bool:
            index = self.client.get_model_repository_index().models
            return {each.version for each in index if each.name == model and each.state == "READY"} == set(versions)

        try:
            wait_until(is_serving, f"Triton to serve {model} {versions}", 40)
        except TimeoutError as error:
            error.add_note(self.log.read_text()[-3000:])
            raise

    def _signal(self, number: int) -> None:
        """To the server and the Python processes that it started."""
        assert self._process
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def _answers(self) -> bool:
        if self._process and self._process.poll() is not None:
            raise RuntimeError(f"Triton ended:\n{self.log.read_text()[-3000:]}")
        try:
            return bool(self.client.is_server_live())
        except InferenceServerException:
            return False


@contextmanager
def running_triton() -> Iterator[Triton]:
    with tempfile.TemporaryDirectory(prefix="waypost-triton-") as folder:
        server = Triton(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


def _packages() -> Path:
    """Installed by pip on first use."""
    if sys.platform != "linux":
        raise MissingProgramError(f"Triton runs on Linux, not on {platform.system()}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waypost"
    cache.mkdir(parents=True, exist_ok=True)
    packages = cache / "-".join(["triton", _PYTHON, *(package.partition("==")[2] for package in _PACKAGES)])
    with FileLock(cache / "triton.lock"), tempfile.TemporaryDirectory(dir=cache) as scratch:
        if not packages.exists():
            install = ["bin/python", "-Im", "pip", "install", "--quiet", "--no-deps", "--target=packages", *_PACKAGES]
            for command in ([sys.executable, "-Im", "venv", "."], install):
                result = subprocess.run(command, check=False, cwd=scratch, capture_output=True, text=True)
                if result.returncode:
                    raise MissingProgramError(f"pip could not fetch Triton: {(result.stdout + result.stderr)[-500:]}")
            root = Path(scratch, "packages/pytriton/tritonserver")
            shutil.copy(root / f"python_backend_stubs/{_PYTHON}/triton_python_backend_stub", root / "backends/python")
            Path(scratch, "packages").rename(packages)
    return packages
