"""The readings that a run keeps."""
