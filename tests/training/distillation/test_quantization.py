"""The int8 quantization of a teacher's linear layers."""

import torch
from torch import nn

from spacy_neuralchunk.training.distillation.quantization import Int8Linear, quantize_module


@torch.no_grad()
def test_quantized_layer_is_close_to_float():
    torch.manual_seed(0)
    module, inputs = nn.Sequential(nn.Linear(8, 4)), torch.randn(2, 5, 8)
    expected = module(inputs)
    quantize_module(module, lambda: module(inputs))
    assert isinstance(module[0], Int8Linear)
    torch.testing.assert_close(module(inputs), expected, atol=0.03, rtol=0)
