"""Int8 quantization of a transformer's linear layers, which dominate its CPU time."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ...inference.onnx import kernels
from ...inference.onnx.backend import open_session
from ...inference.onnx.graph import Graph


class Int8Linear(nn.Module):
    """A linear layer in ONNX Runtime. Each token has its own scale, so it is batch invariant.

    layer: The layer to quantize.
    input_maxima: [input width] The maximum absolute value of each input column.
    """

    def __init__(self, layer: nn.Linear, input_maxima: Tensor) -> None:
        super().__init__()
        # A few input columns are outliers. Move half of their log-range into the weights.
        weight_maxima = layer.weight.abs().amax(0).clamp(min=1e-6)
        smoothing = (input_maxima.clamp(min=1e-3) / weight_maxima).sqrt()
        graph = Graph()
        inputs = graph.add_node("Mul", ["inputs", graph.add_constant((1 / smoothing).numpy())])
        magnitudes = graph.add_node("Abs", [inputs])
        scales = graph.add_node("ReduceMax", [magnitudes, graph.add_constant(np.array([1]))])
        scales = graph.add_node("Max", [scales, graph.add_constant(np.array(1e-6, "f"))])
        bounded = graph.add_node("Mul", [inputs, graph.add_node("Reciprocal", [scales])])
        outputs = kernels.add_linear(graph, bounded, layer.weight * smoothing, None)
        outputs = graph.add_node("Mul", [outputs, scales])
        if layer.bias is not None:
            bias = graph.add_constant(layer.bias.detach().numpy())
            outputs = graph.add_node("Add", [outputs, bias])
        graph.types["inputs"] = graph.types[outputs] = "float32", 2
        model = graph.build_model(["inputs"], [outputs])
        self._session = open_session(model.data, use_memory_arena=False)

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the [..., output width] outputs.

        inputs: [..., input width]
        """
        (outputs,) = self._session.run(None, {"inputs": inputs.flatten(0, -2).numpy()})
        return torch.from_numpy(outputs).unflatten(0, inputs.shape[:-1])


@torch.no_grad()
def quantize_module(module: nn.Module, run_sample: Callable[[], object]) -> None:
    """Replace, in place, each linear layer that a sample reaches with an `Int8Linear`.

    module: The network.
    run_sample: Runs the network on typical inputs, from which the scales are calibrated.
    """
    maxima: dict[nn.Module, Tensor] = {}

    def record_maxima(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        batch_maxima = inputs[0].abs().flatten(0, -2).amax(0)
        maxima[layer] = batch_maxima.maximum(maxima.get(layer, batch_maxima))

    layers = {name: layer for name, layer in module.named_modules() if type(layer) is nn.Linear}
    hooks = [layer.register_forward_pre_hook(record_maxima) for layer in layers.values()]
    run_sample()
    for hook, (name, layer) in zip(hooks, layers.items(), strict=True):
        hook.remove()
        if layer in maxima:
            parent, _, child = name.rpartition(".")
            setattr(module.get_submodule(parent), child, Int8Linear(layer, maxima[layer]))
