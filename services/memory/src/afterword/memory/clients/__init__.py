"""Outbound calls: to the conversations service, the language model and Pinecone."""
