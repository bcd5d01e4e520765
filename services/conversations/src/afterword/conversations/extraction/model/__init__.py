"""The model path: a language model proposes, and code checks every quote, speaker and date."""
