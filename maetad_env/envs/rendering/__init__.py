"""Frames of an episode: as pictures, as terminal text, in a window or as a GIF."""

from maetad_env.envs.rendering.animation import Animation
from maetad_env.envs.rendering.frame import Frame
from maetad_env.envs.rendering.picture import draw_picture
from maetad_env.envs.rendering.text import draw_text
from maetad_env.envs.rendering.window import close_window, show_in_window

__all__ = ["Animation", "Frame", "close_window", "draw_picture", "draw_text", "show_in_window"]
