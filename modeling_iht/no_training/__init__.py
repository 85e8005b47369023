"""The pre-trained model of a graph, and the cache that makes it quick to have again."""
