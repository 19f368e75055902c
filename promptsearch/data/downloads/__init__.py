"""Fetching the public data sets, only ever on request."""
