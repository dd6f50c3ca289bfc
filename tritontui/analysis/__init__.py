"""Plain functions from a kernel or trace to typed results, for the app and the commands alike."""
