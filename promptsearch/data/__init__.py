"""Readers of users' files, the shipped data, and downloads."""
