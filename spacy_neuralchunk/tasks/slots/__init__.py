"""The task of filling slots and classifying intents."""
