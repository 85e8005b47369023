"""Fast paths for the embedding models, handed to a model from outside. Each has a plain twin in torch."""
