"""The window of `render_mode="human"`.

pygame keeps one window for the process. No environment holds it, so they all stay picklable.
"""

import sys
from functools import cache
from typing import Any

import numpy as np

from maetad_env import checks


def show_in_window(picture: np.ndarray, frames_per_second: float) -> None:
    checks.installed("pygame", "window")
    import pygame

    size = picture.shape[1], picture.shape[0]
    pygame.display.init()
    window = pygame.display.get_surface()
    if window is None or window.get_size() != size:
        window = pygame.display.set_mode(size)
        pygame.display.set_caption("maetad_env")
    _clock().tick(frames_per_second)
    pygame.surfarray.blit_array(window, picture.swapaxes(0, 1))
    pygame.event.pump()
    pygame.display.flip()


def close_window() -> None:
    if pygame := sys.modules.get("pygame"):
        pygame.display.quit()


@cache
def _clock() -> Any:
    import pygame

    return pygame.time.Clock()
