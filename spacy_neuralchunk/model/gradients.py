"""The forward and backward pass over one batch of targets."""

from contextlib import nullcontext
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from ..inference import batching
from ..inference.devices import use_training_precision
from ..inference.features import Inputs, build_inputs
from ..networks.base import SpanNetwork
from ..networks.labels import UNKNOWN_LABEL, Spans, TreeColumn, WordTargets
from ..networks.layout import DeviceInput, HostLayout, NestedArrays, to_device
from ..networks.ops import take
from .checkpoint import Checkpoint
from .targets import Targets, find_unknown_indices

_CPU_BATCH_LIMITS = {"max_tokens": 4096, "max_padding": 400}
# On a GPU, a second sub-batch's kernel launches cost more than much padding.
_GPU_BATCH_LIMITS = {"max_tokens": 32768, "max_padding": 65536}
_ROW_MULTIPLE = 64  # torch compiles a bfloat16 matrix multiplication for each new shape


def backpropagate_loss(
    checkpoint: Checkpoint, targets: Targets, context: Tensor | None, dropout: float
) -> float:
    """Accumulate the gradient of the summed loss, and return that loss.

    checkpoint: The model, whose parameters receive gradients.
    targets: The batch.
    context: [batch tokens, width] The output of a tok2vec, which receives a gradient too.
    dropout: The dropout rate.
    """
    network, config, device = checkpoint.network, checkpoint.config, checkpoint.network.device
    if not len(targets.windows.start):
        return 0.0
    if config.syntax:
        is_parsed = not config.role_heads and (targets.words.syntax[:, TreeColumn.TAG] >= 0).any()
        checkpoint.updates_since_parses = 0 if is_parsed else checkpoint.updates_since_parses + 1
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = dropout
    network.train()
    try:
        inputs = _embed_batch(checkpoint, targets, context)
        # Each sub-batch's graph is freed before the next. Their gradients sum at `detached`.
        vectors = torch.as_tensor(inputs.vectors)
        detached = vectors.detach().requires_grad_(vectors.requires_grad)
        inputs = inputs._replace(vectors=detached)
        limits = _CPU_BATCH_LIMITS if device.type == "cpu" else _GPU_BATCH_LIMITS
        total = torch.zeros((), device=device)
        for windows in batching.batch_by_length(targets.windows, **limits):
            batch = batching.make_batch(windows, inputs, _ROW_MULTIPLE)
            tokens, is_token = to_device(batch.tokens, device), batch.layout.is_token > 0
            words = (np.where(is_token, ids[batch.source], UNKNOWN_LABEL) for ids in targets.words)
            gold = _map_gold_to_rows(targets, batch)
            total += _backpropagate_batch(network, tokens, batch.layout, gold, WordTargets(*words))
        if vectors.requires_grad:
            vectors.backward(detached.grad)
    finally:
        network.eval()
    return total.item()


def _backpropagate_batch(
    network: SpanNetwork, tokens: DeviceInput, layout: HostLayout, gold: Spans, words: WordTargets
) -> Tensor:
    """Accumulate the gradient of one sub-batch, and return its loss.

    With `adversarial_norm`, half of the gradient is from word vectors that were moved in the
    direction in which the loss rises fastest (Miyato et al. 2017).
    """
    config, device = network.config, network.device

    def run_pass(inputs: DeviceInput, weight: float) -> Tensor:
        allows_bfloat16 = config.encoder.supports_bfloat16
        with use_training_precision(device) if allows_bfloat16 else nullcontext():
            loss = network.compute_loss(inputs, layout, gold, words)
        (loss * weight).backward()
        return loss.detach()

    def perturb_vectors(perturbation: Tensor) -> DeviceInput:
        vectors = take(tokens.vectors, tokens.vector_ids) + perturbation
        return tokens._replace(
            vectors=vectors, vector_ids=torch.arange(len(vectors), device=device)
        )

    if not config.adversarial_norm:
        return run_pass(tokens, 1.0)
    probe = tokens.vectors.new_zeros(len(layout.cell), tokens.vectors.shape[1]).requires_grad_()
    loss = run_pass(perturb_vectors(probe), 0.5)
    direction = cast(Tensor, probe.grad)
    direction[:, network.perturbed_word_width or direction.shape[1] :] = 0
    grid, sentence = to_device((layout.grid, layout.sentence), device)
    norms = take(direction.square().sum(1), grid).sum(0).sqrt().clamp(min=1e-12)
    run_pass(perturb_vectors(direction * config.adversarial_norm / norms[sentence, None]), 0.5)
    return loss


def _embed_batch(checkpoint: Checkpoint, targets: Targets, context: Tensor | None) -> Inputs:
    network, config, vocabulary = checkpoint.network, checkpoint.config, checkpoint.vocabulary
    sentences = targets.sentences

    def embed_features(features: NestedArrays) -> Tensor:
        return network.embed_words(to_device(features, network.device))

    if targets.features is None:
        return build_inputs(
            sentences, context, config, vocabulary, embed_features, is_training=True
        )
    tag_ids = vocabulary.encode_tags(sentences, config.given, True)
    return Inputs(embed_features(targets.features), sentences.word_ids, tag_ids)


def _map_gold_to_rows(targets: Targets, batch: batching.Batch) -> Spans:
    """Return the gold spans in `batch`, in its rows, with one span for each unknown token."""
    gold, rows = targets.gold, np.flatnonzero(batch.layout.is_token)
    row_by_token = np.zeros(len(targets.sentences.positions), np.int64)
    row_by_token[batch.source[rows]] = rows
    known = gold.select((gold.label != UNKNOWN_LABEL) & (row_by_token[gold.start] > 0))
    unknown_rows = row_by_token[find_unknown_indices(gold)]
    triples = [(row, row + 1, UNKNOWN_LABEL) for row in unknown_rows.tolist() if row]
    known = known._replace(start=row_by_token[known.start], end=row_by_token[known.end - 1] + 1)
    return Spans.concatenate([Spans.from_triples(triples), known])
