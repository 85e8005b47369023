"""The fragments of all the files become one graph: their ids are matched, and their edges split."""
