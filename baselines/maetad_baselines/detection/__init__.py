"""The detection experiment: MAETAD beside other detectors, with tiles missing."""
