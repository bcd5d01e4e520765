"""`/v1/tools`: records as text for a chat model. A failure is also returned as text, with status 200."""
