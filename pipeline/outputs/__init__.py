"""An audit's files, and the folder that they go to."""
