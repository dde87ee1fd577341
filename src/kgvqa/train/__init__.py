"""Presets, batches, the one training loop, runs on disk, and metrics."""
