"""Setting tolerances from evidence, and checking that a task is fit to train on."""
