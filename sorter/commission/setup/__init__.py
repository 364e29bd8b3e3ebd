"""`sorter setup`: the steps that describe a new machine in its line file, so that it can be calibrated."""
