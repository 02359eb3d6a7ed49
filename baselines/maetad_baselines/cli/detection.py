"""`fit` and `detect`: their options, and handing each kind of data to its own module."""

from dataclasses import asdict
from pathlib import Path

from maetad_baselines.experiments.detection import DEFAULT_IMAGES, ImageOptions
from maetad_baselines.experiments.report import Report
from maetad_env import Scenario, storage
from maetad_env.images.settings import DEFAULT_CACHE


def fit(
    root: Path,
    /,
    *,
    out: Path,
    good: tuple[str, ...] = (),
    false_alarm_rate: float | None = None,
    seed: int = 0,
    cache: str = DEFAULT_CACHE,
    device: str = "cpu",
    images: ImageOptions = DEFAULT_IMAGES,
) -> Report:
    """Fit anomaly detectors to folders of images, and save them as a scenario.

    Args:
        root: One product's folder, or a folder of them.
        out: The folder to save in.
        good: The folders of good images, as paths or as names within each product's folder, if the
            layout is not a documented one. The folders beside them are tested as defects.
        false_alarm_rate: The share of good images that may be flagged. By default 0.05, or the
            least that the number of images supports.
        seed: For training, and for the images that are held out.
        cache: Keeps images' features for the next run. It is safe to delete.
        device: cpu, cuda or cuda:N.
    """
    from maetad_baselines.cli import photographs

    storage.check_writable(out)
    settings = asdict(images) | {
        "false_alarm_rate": false_alarm_rate,
        "seed": seed,
        "device": device,
    }
    return photographs.fit(root, out, good, cache, settings)


def detect(
    scenario: Path,
    /,
    *images: Path,
    out: Path = Path("detections"),
    product: str | None = None,
    mask: Path | None = None,
    false_alarm_rate: float | None = None,
    backbone: str | None = None,
    detail_backbone: str | None = None,
    device: str = "cpu",
) -> Report:
    """Find defects in images with a fitted scenario: heat maps, and a CSV file of verdicts.

    Args:
        scenario: The folder that `maetad fit` saved.
        images: Files, folders or patterns.
        out: The folder to write in.
        product: What the images show. By default, the product that reconstructs each one best.
        mask: An image that is white where the images are observed.
        false_alarm_rate: In place of the rate that the scenario was fitted for.
        backbone: The backbone's name or folder, if it has moved.
        detail_backbone: The same for the detail backbone.
        device: cpu, cuda or cuda:N.
    """
    from maetad_baselines.cli import photographs

    if not images:
        raise ValueError("name the images after the scenario's folder")
    inspector = Scenario.load(scenario).inspector(
        device, backbone, detail_backbone, false_alarm_rate
    )
    return photographs.detect(inspector, images, out, product, mask)
