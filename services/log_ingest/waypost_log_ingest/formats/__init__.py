"""Decoders from what platforms send to the event schema, one file a format."""
