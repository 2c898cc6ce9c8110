"""One folder for each kind of model. `table` tells which kind a checkpoint is."""
