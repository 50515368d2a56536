"""Outside input is read and checked here, and nowhere else."""
