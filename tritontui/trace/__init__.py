"""Files to kernels: containers, the offset index and the data model."""
