"""The Thinc side of a network: its settings, vocabulary, targets and checkpoint."""
