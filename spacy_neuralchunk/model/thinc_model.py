"""The Thinc model: an optional tok2vec in front of the shim."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from spacy.tokens import Doc
from thinc.api import Model, torch2xp
from thinc.types import Floats2d
from torch import Tensor

from ..errors import NeuralChunkError
from ..inference.devices import reset_torch_modes, view_as_tensor
from ..networks.base import NetworkConfig
from .gradients import backpropagate_loss
from .shim import NetworkShim
from .targets import Targets

Tok2Vec = Model[list[Doc], list[Floats2d]]


class Context(NamedTuple):
    """vectors: [batch tokens, width] The tok2vec's output on the shim's device, if there is one."""

    vectors: Tensor | None


SpanModel = Model[list[Doc], Context]


def make_model(
    config: NetworkConfig, tok2vec: Tok2Vec | None, uses_bundled: bool = False
) -> SpanModel:
    """Wrap a network in a Thinc model.

    config: The network's settings.
    tok2vec: A layer that replaces the word features.
    uses_bundled: Whether to use the bundled weights until there are others.
    """
    shim, layers = NetworkShim(config, uses_bundled), [tok2vec] if tok2vec else []
    refs: dict[str, Model | None] = {"tok2vec": tok2vec} if tok2vec else {}
    return Model(shim.network_name, _run_tok2vec, layers=layers, refs=refs, shims=[shim])


def get_shim(model: SpanModel) -> NetworkShim:
    """Return the shim of `model`, which must come from one of this package's architectures."""
    shim = model.shims[0] if model.shims else None
    if not isinstance(shim, NetworkShim):
        raise NeuralChunkError(f"'{model.name}' is not one of spacy_neuralchunk's architectures.")
    return shim


def _run_tok2vec(
    model: SpanModel, docs: list[Doc], is_train: bool
) -> tuple[Context, Callable[[Context], object]]:
    """A listener needs the same Docs as its tok2vec, so sentences are split afterwards."""
    if not model.layers:
        return Context(None), lambda _: []
    ops, (outputs, backprop_tok2vec) = model.ops, model.layers[0](docs, is_train)
    nonempty = [output for output, doc in zip(outputs, docs, strict=True) if len(doc)]
    flat = ops.xp.concatenate(nonempty) if nonempty else ops.alloc2f(0, 1)
    if not is_train and len(flat) and not flat.any():
        raise NeuralChunkError(
            "The model's listener gave only zeros. The tok2vec or transformer that it listens to "
            "must be enabled and come earlier in the pipeline."
        )
    vectors = view_as_tensor(flat).to(get_shim(model).device).requires_grad_(is_train)

    def backprop(_: Context) -> object:
        # A zero gradient is passed on too: a shared tok2vec updates on its last listener's call.
        gradient = ops.xp.zeros_like(flat) if vectors.grad is None else torch2xp(vectors.grad)
        parts = iter(ops.unflatten(ops.asarray(gradient), ops.asarray1i(list(map(len, nonempty)))))
        pairs = zip(outputs, docs, strict=True)
        return backprop_tok2vec([next(parts) if len(d) else ops.xp.zeros_like(y) for y, d in pairs])

    return Context(vectors), backprop


@reset_torch_modes(grad=True)
def accumulate_gradients(model: SpanModel, targets: Targets, dropout: float) -> float:
    """Backpropagate the loss on `targets` through `model` at the rate `dropout`, and return it."""
    (context, backprop), shim = model.begin_update(list(targets.sentences.docs)), get_shim(model)
    shim.is_updated = True
    loss = backpropagate_loss(shim.ensure_checkpoint(), targets, context.vectors, dropout)
    backprop(context)
    return loss


def infer_input_widths(model: SpanModel, docs: Sequence[Doc]) -> NetworkConfig:
    """Initialize the tok2vec of `model` on the sample `docs`. Return the shim's config with the
    width of the tok2vec or of the static vectors."""
    config = get_shim(model).config
    if model.layers:
        tok2vec = model.layers[0].initialize(X=list(docs))
        # A transformer's listener has its width before the layers around it do.
        sized = tok2vec if tok2vec.has_dim("nO") else tok2vec.get_ref("listener")
        return replace(config, tok2vec_width=sized.get_dim("nO"))
    if config.static_vectors and not docs[0].vocab.vectors_length:
        raise NeuralChunkError(
            "The model asks for static vectors (static_vectors = true), but the pipeline has none. "
            "Set paths.vectors, for example to en_core_web_md."
        )
    return replace(config, static_width=docs[0].vocab.vectors_length * config.static_vectors)
