"""Parameters, minimisers and error propagation. No physics."""
