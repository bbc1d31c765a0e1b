"""The one training loop, and what it needs: data, objectives, optimiser and checkpoints."""
