from setuptools import setup

PLUGIN = "spacy_neuralchunk.plugin"
REGISTERED = {
    "spacy_factories": {
        "neural_chunker": "chunker.NeuralChunker",
        "clause_finder": "clause_finder.ClauseFinder",
        "merge_chunks": "merging.make_merge_chunks",
    },
    "spacy_architectures": {
        "spacy_neuralchunk.DefaultChunker.v1": "architectures.build_default_chunker",
        "spacy_neuralchunk.DefaultClauseFinder.v1": "architectures.build_default_clause_finder",
        "spacy_neuralchunk.ModelIII.v1": "architectures.build_model3",
        "spacy_neuralchunk.ModelII.v1": "architectures.build_model2",
        "spacy_neuralchunk.ModelI.v1": "architectures.build_model1",
        "spacy_neuralchunk.Tagger.v1": "architectures.build_tagger",
        "spacy_neuralchunk.SlotFiller.v1": "architectures.build_slot_filler",
        "spacy_neuralchunk.ClauseScorer.v1": "architectures.build_clause_scorer",
        "spacy_neuralchunk.Convolutions.v1": "architectures.build_convolutions",
        "spacy_neuralchunk.BiLSTM.v1": "architectures.build_bilstm",
        "spacy_neuralchunk.TwoStage.v1": "architectures.build_two_stage",
        "spacy_neuralchunk.Hammerton.v1": "architectures.build_hammerton",
    },
    "spacy_readers": {
        "spacy_neuralchunk.Corpus.v1": "readers.make_reader",
        "spacy_neuralchunk.Mixed.v1": "mixed_reader.make_mixed_reader",
        "spacy_neuralchunk.Packed.v1": "packed_reader.make_packed_reader",
    },
    "spacy_batchers": {"spacy_neuralchunk.BatchByLength.v1": "readers.make_batcher"},
    "spacy_scorers": {"spacy_neuralchunk.SpanScorer.v1": "scorer.make_span_scorer"},
    "spacy_callbacks": {
        "spacy_neuralchunk.split_tokens.v1": "token_splits.make_splitter",
        "spacy_neuralchunk.remove_training_data.v1": "export.make_export_callback",
        "spacy_neuralchunk.freeze_wordpieces.v1": "transformers.make_wordpiece_freezer",
        "spacy_neuralchunk.quick_fine_tuning.v1": "transformers.make_mixed_precision_callback",
        "spacy_neuralchunk.borrow_embeddings.v1": "transformers.make_embedding_initializer",
    },
    "spacy_misc": {"spacy_neuralchunk.count_wordpieces.v1": "transformers.make_wordpiece_counter"},
    "thinc_optimizers": {
        "spacy_neuralchunk.Adam.v1": "optimizer.make_adam",
        "spacy_neuralchunk.Muon.v1": "optimizer.make_muon",
    },
}

setup(
    entry_points={
        "console_scripts": ["neuralchunk = spacy_neuralchunk.cli:main"],
        **{
            group: [f"{name} = {PLUGIN}:{target}" for name, target in names.items()]
            for group, names in REGISTERED.items()
        },
    }
)
