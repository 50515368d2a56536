"""Running networks on torch or ONNX Runtime, and getting them from one to the other."""
