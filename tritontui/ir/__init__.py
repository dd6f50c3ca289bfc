"""Text to meaning: stages, source locations, links and tokens."""
