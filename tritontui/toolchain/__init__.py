"""Work that needs Triton or its tools, done in a subprocess so that the viewer needs neither."""
