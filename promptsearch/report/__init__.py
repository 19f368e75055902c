"""Results as people read them: the page, its tables and charts, exports, and the terminal."""
