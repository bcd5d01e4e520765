"""Repositories, and the readers and writers of export files."""
