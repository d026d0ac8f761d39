"""Courses and their videos."""
