"""The tasks that come with promptsearch."""
