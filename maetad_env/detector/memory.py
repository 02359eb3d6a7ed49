from maetad_env.images.memory import farthest_points  # noqa: F401  (temporary)
