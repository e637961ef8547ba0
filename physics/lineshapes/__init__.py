"""Line shapes, one family to a file. `registry.SHAPES` lists them by their config names."""
