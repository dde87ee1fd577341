"""The networks. They see tensors only: no file, no graph."""
