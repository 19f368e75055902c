"""The tasks' own file formats, each read into plain rows."""
