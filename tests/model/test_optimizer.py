"""The fused Adam optimizer, compared with Thinc's, and Muon."""

import numpy as np
import pytest
import torch
from spacy.util import registry
from thinc.api import Adam

from spacy_neuralchunk.compat import get_tensor_version
from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.model.optimizer import make_muon, orthogonalize_matrices
from tests.toy import SMALL_CONVOLUTIONS, get_scores, make_phrase_examples, train_pipeline

KEY = (0, "W")


def make_fused_adam(**settings):
    return registry.optimizers.get("spacy_neuralchunk.Adam.v1")(0.01, **settings)


def compute_trajectory(optimizer):
    """Return the weights after each of 200 updates with noisy gradients, as [200, 5]."""
    weights, rng = np.ones(5, "f"), np.random.default_rng(0)
    gradients = rng.normal(0.5, 1, (200, 5)).astype("f")
    return np.array([optimizer(KEY, weights, gradient)[0].copy() for gradient in gradients])


def test_updates_and_averages_match_thinc_adam():
    settings = {"beta2": 0.99, "L2": 0.05, "use_averages": True}
    fused, reference = make_fused_adam(**settings), Adam(0.01, **settings)
    assert compute_trajectory(fused) == pytest.approx(compute_trajectory(reference), abs=1e-3)
    assert fused.averages[KEY] == pytest.approx(reference.averages[KEY], abs=1e-3)


@pytest.mark.parametrize("power", [0, 1, 8])
def test_average_power_weights_updates(power):
    optimizer = make_fused_adam(use_averages=True, average_power=power)
    expected = np.average(compute_trajectory(optimizer), 0, np.arange(1.0, 201) ** power)
    assert optimizer.averages[KEY] == pytest.approx(expected, abs=0.01)


def run_updates(after_update=lambda network: None):
    """Return a toy pipeline and its optimizer after three updates."""
    examples, optimizer = make_phrase_examples(5), make_fused_adam(use_averages=True)
    nlp = train_pipeline(examples, steps=0)
    for _ in range(3):
        nlp.update(examples, sgd=optimizer)
        after_update(nlp.get_pipe("neural_chunker").checkpoint.network)
    return nlp, optimizer


def reallocate_lstm_weights(network):
    """Move the encoder's weights to new storage, as cuDNN does."""
    for parameter in network.encoder.parameters():
        parameter.data = parameter.data.clone()


@pytest.mark.parametrize(
    "after_update", [reallocate_lstm_weights, lambda network: network.zero_grad()]
)
def test_tensors_detached_from_flat_buffers_are_updated(after_update):
    def get_weights(nlp):
        network = nlp.get_pipe("neural_chunker").checkpoint.network
        return torch.nn.utils.parameters_to_vector(network.parameters()).detach().numpy()

    def get_averaged_and_last_weights(nlp, optimizer):
        with nlp.use_params(optimizer.averages):
            averaged = get_weights(nlp)
        return np.stack([averaged, get_weights(nlp)])

    expected = get_averaged_and_last_weights(*run_updates())
    # Without a gradient buffer, the embeddings' gradients are summed in a different order.
    assert np.abs(get_averaged_and_last_weights(*run_updates(after_update)) - expected).max() < 1e-6
    assert np.abs(expected[0] - expected[1]).max() > 1e-3


def test_optimizer_receives_weights_and_gradients_without_copy():
    nlp, received = run_updates()[0], []
    nlp.update(make_phrase_examples(5), sgd=lambda key, *arrays: received.extend(arrays) or arrays)
    for parameter in nlp.get_pipe("neural_chunker").checkpoint.network.parameters():
        assert np.shares_memory(parameter.detach().numpy(), received[0])
        assert np.shares_memory(parameter.grad.numpy(), received[1])


def test_predictions_use_averages_and_empty_update_changes_nothing():
    (nlp, optimizer), text = run_updates(), "Tom saw the cat near the farmer ."
    before = get_scores(nlp(text))
    with nlp.use_params(optimizer.averages):
        assert get_scores(nlp(text)) != before
    nlp.get_pipe("neural_chunker").finish_update(optimizer)
    assert get_scores(nlp(text)) == before


def test_tensor_version_counts_writes_through_views():
    buffer = torch.zeros(4)
    parameter, before = torch.nn.Parameter(buffer[:2]), get_tensor_version(buffer)
    parameter.detach().add_(1)
    assert get_tensor_version(buffer) == before + 1


def test_negative_average_power_is_rejected():
    with pytest.raises(NeuralChunkError, match="average_power must be"):
        make_fused_adam(average_power=-2)


def test_newton_schulz_iteration_equalizes_singular_values():
    matrices = torch.randn(3, 8, 24, generator=torch.Generator().manual_seed(0))
    matrices[1] *= 1000
    matrices[2] = 0
    result = orthogonalize_matrices(matrices)
    singular_values = torch.linalg.svdvals(result[:2])
    assert 0.6 < singular_values.min() < singular_values.max() < 1.3
    assert not result[2].any()


def test_muon_updates_matrices_and_leaves_other_weights_to_adam():
    muon, adam = make_muon(0.01, L2=0.1, grad_clip=1.0), make_fused_adam(L2=0.1)
    muon.register_matrices(KEY, [(2, 3, 4), (14, 4, 3)])
    rng = np.random.default_rng(0)
    weights = rng.normal(size=30).astype("f")
    adam_weights, matrices = weights.copy(), torch.tensor(weights[2:26]).view(2, 12)
    momentum = torch.zeros(2, 12)
    for gradient in rng.normal(size=(4, 30)).astype("f"):
        clipped = torch.tensor(gradient[2:26] / np.linalg.norm(gradient)).view(2, 12)
        momentum = 0.95 * momentum + clipped
        wide, tall = clipped + 0.95 * momentum
        wide, tall = orthogonalize_matrices(torch.stack([wide.view(3, 4), tall.view(4, 3).T]))
        update = torch.stack([wide.flatten(), tall.T.flatten()])
        matrices = matrices * (1 - 0.01 * 0.1) - 0.01 * 0.2 * 4**0.5 * update
        adam(KEY, adam_weights, gradient.copy())
        muon(KEY, weights, gradient)
    adam_weights[2:26] = matrices.flatten().numpy()
    assert weights == pytest.approx(adam_weights, abs=1e-5)


def test_muon_trains_only_hidden_layers_by_orthogonalized_updates():
    examples, optimizer = make_phrase_examples(20), make_muon(0.01)
    nlp = train_pipeline(examples, steps=0, model=SMALL_CONVOLUTIONS)
    for _ in range(40):
        nlp.update(examples, sgd=optimizer)
    assert nlp.evaluate(make_phrase_examples(20, seed=1))["spans_chunks_f"] > 0.95
    network = nlp.get_pipe("neural_chunker").checkpoint.network
    modules = [*network.words.modules(), *network.encoder.modules()]
    expected = [
        tuple(layer.weight.shape) for layer in modules if isinstance(layer, torch.nn.Linear)
    ]
    (matrices,) = optimizer.matrices.values()
    assert [matrix[1:] for matrix in matrices] == expected != []


@pytest.mark.parametrize("setting", [{"momentum": 1.0}, {"grad_clip": 0.0}])
def test_invalid_muon_setting_is_refused(setting):
    with pytest.raises(NeuralChunkError, match=f"{next(iter(setting))} is"):
        make_muon(**setting)
