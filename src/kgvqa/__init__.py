"""Answer questions about photos from a knowledge graph, and show the facts behind each answer."""
