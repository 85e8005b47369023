"""From a graph to what a model trains on: samplers draw, collators make batches, and a loader runs ahead."""
