"""Models and search: the embedder, the language model client, model files and the search index."""
