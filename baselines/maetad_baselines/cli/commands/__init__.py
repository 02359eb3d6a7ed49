"""The subcommands of `maetad`."""
