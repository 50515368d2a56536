"""TrackFlow at work, on numpy and ONNX Runtime."""
