from maetad_env.images.recall import tile_of_position  # noqa: F401  (temporary)
