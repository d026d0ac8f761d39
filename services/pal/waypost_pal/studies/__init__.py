"""The PAL paper's experiments and its report on learning styles."""
