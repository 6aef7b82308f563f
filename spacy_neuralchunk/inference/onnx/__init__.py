"""The int8 ONNX Runtime backend, which traces the torch networks into ONNX graphs."""
