"""Checks an installed wheel: its size, its contents, and that it runs with no network."""

import runpy
import sys
import zipfile
from pathlib import Path


def forbid_network(event: str, arguments: object) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"the package used the network: {event}{arguments}")


sys.addaudithook(forbid_network)
wheel = Path(sys.argv[1])
assert wheel.stat().st_size < 10_000_000, "the wheel is over 10 MB"
assert {"maetad_env/py.typed", "maetad_baselines/py.typed"} <= set(
    zipfile.ZipFile(wheel).namelist()
)

from maetad_baselines import cli  # noqa: E402
from maetad_env.scenarios import BUILT_IN  # noqa: E402

assert Path(cli.__file__).is_relative_to(sys.prefix), "the checkout was imported, not the wheel"
runpy.run_path("quickstart.py")
for scenario in BUILT_IN:
    assert cli.main(["compare", "--scenario", scenario, "--episodes", "2"]) == 0
assert cli.main(["compare", "probe", "--published"]) == 0
print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, and it runs offline")
