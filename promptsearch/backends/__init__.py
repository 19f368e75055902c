"""Models behind one scoring interface."""
