"""How long whole commands take, from a cold start of Python."""

import subprocess
import sys
import tempfile
import time

SCRIPTS = {
    "import maetad_env": "import maetad_env",
    "import, make and reset": "import maetad_env; maetad_env.parallel_env().reset()",
}
COMMANDS = (
    "--help",
    "compare",
    "compare --scenario large",
    "analyze --games 3",
    "analyze --scenario large --sampled --games 1",
    "render",
    "render --scenario large",
    "train ppo",
)


def invocations() -> dict[str, list[str]]:
    scripts = {name: ["-c", script] for name, script in SCRIPTS.items()}
    module = ["-m", "maetad_baselines.cli"]
    return scripts | {f"maetad {command}": module + command.split() for command in COMMANDS}


def seconds_taken(arguments: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True)
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[-1]
            raise OSError(f"python {' '.join(arguments)} ended with {done.returncode}: {last_line}")
        return time.perf_counter() - start
