"""The networks in plain torch, and the decoding algorithms over their scores."""
