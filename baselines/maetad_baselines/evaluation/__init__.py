"""Playing policies on the same episodes, and comparing the results."""
