"""The training loop, with its evaluation and the files that it saves."""
