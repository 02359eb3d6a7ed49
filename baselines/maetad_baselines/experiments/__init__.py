"""The studies behind the published figures, and the one runner that they share.

Each package here is a study, with a page in docs/results. Its `__init__.py` holds `Settings`, a
`Study` whose fields are the options of `maetad experiment NAME`, and imports nothing slow. Each of
its public modules is a part, with a section on that page: the docstring gives the section's title
and method, and `run(study, runner)` returns its `Report`. Nothing else lists studies or parts.
"""
