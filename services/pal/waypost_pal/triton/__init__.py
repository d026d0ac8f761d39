"""Running PAL on NVIDIA Triton Inference Server."""
