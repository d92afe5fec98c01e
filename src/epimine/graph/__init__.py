"""Episodes as the nodes of a graph: their texts, their relatives, and which contain which."""
