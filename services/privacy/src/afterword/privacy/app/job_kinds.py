"""Job kinds and payload keys. The strings are stored, so they must not change."""

WIPE_ACCOUNT = "wipe_account"
PROTECT_REMAINING = "protect_rest"
AUDIO_ONLY_KEY = "audio_only"
"""In the payload of `PROTECT_REMAINING`: encrypt audio, and change no row."""
