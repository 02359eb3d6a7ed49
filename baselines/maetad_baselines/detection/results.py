"""The table's cells, their means over groups of products, and the plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from maetad_env.plotting import figure
from maetad_env.storage import PathLike

MISSING = (0.0, 0.25, 0.5, 0.75)
METRICS = ("pixel_ap", "pixel_auroc", "image_auroc")
METHODS = {
    "maetad": "MAETAD",
    "alone": "MAETAD, each tile alone",
    "nearest": "nearest neighbour",
    "fastflow": "FastFlow",
    "padim": "PaDiM",
    "patchcore": "PatchCore",
}
PEERS = ("fastflow", "padim", "patchcore")

# MVTec AD's five, and the surface of KolektorSDD.
TEXTURES = frozenset({"carpet", "grid", "leather", "tile", "wood", "kolektor"})
TUNED_ON = frozenset({"bottle", "screw"})


@dataclass(frozen=True)
class Cell:
    product: str
    method: str
    missing: float
    gaps: str | None
    """How a peer's gaps were filled."""
    metrics: dict[str, float | None]


@dataclass(frozen=True)
class Results:
    cells: list[Cell]
    sharing: dict[str, dict[str, float | None]]

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(cell.method for cell in self.cells))

    @property
    def products(self) -> list[str]:
        return list(dict.fromkeys(cell.product for cell in self.cells))

    @property
    def groups(self) -> dict[str, list[str]]:
        """All the products, and those sets of them that are neither empty nor all."""
        products = self.products
        subsets = {
            "textures": [name for name in products if name.lower() in TEXTURES],
            "objects": [name for name in products if name.lower() not in TEXTURES],
            "not tuned on": [name for name in products if name.lower() not in TUNED_ON],
        }
        proper = {
            group: names for group, names in subsets.items() if 0 < len(names) < len(products)
        }
        return proper | {"all": products}

    def shares(self, method: str) -> list[float]:
        """The missing shares that a method was run at."""
        return sorted({cell.missing for cell in self.cells if cell.method == method})

    def value(
        self, products: Sequence[str], method: str, missing: float, metric: str
    ) -> float | None:
        """The mean over the products where it is defined. A peer counts its better treatment."""
        best: dict[str, float] = {}
        for cell in self.cells:
            wanted = (cell.method, cell.missing) == (method, missing) and cell.product in products
            if wanted and (value := cell.metrics[metric]) is not None:
                best[cell.product] = max(value, best.get(cell.product, value))
        return fmean(best.values()) if best else None

    def plot(self, path: PathLike) -> None:
        groups = {g: names for g, names in self.groups.items() if g in ("not tuned on", "all")}
        with figure(path, columns=len(groups)) as panels:
            for panel, (group, products) in zip(panels, reversed(groups.items()), strict=True):
                for method in self.methods:
                    shares = self.shares(method)
                    percents = [100 * share for share in shares]
                    values = [self.value(products, method, share, "pixel_ap") for share in shares]
                    style = "s--" if method in PEERS else "o-"
                    panel.plot(percents, values, style, markersize=4, label=METHODS[method])
                panel.set(xlabel="tiles missing (%)", ylabel="pixel AP (%)")
                panel.set_xticks([100 * share for share in MISSING])
                panel.set(title=f"{group}: mean of {len(products)}", ylim=(0, None))
