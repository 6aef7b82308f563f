"""Prediction: batching, and the backends that run a network in torch or ONNX Runtime."""
