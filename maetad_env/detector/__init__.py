"""MAETAD, the masked-autoencoding transformer that each aggregator runs."""

from maetad_env.detector.bank import DetectorBank
from maetad_env.detector.maetad import MAETAD
from maetad_env.detector.settings import DetectorSettings

__all__ = ["MAETAD", "DetectorBank", "DetectorSettings"]
