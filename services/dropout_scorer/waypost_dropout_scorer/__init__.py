"""Calibrated dropout risk, with reasons."""
