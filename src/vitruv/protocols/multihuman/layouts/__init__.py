"""The two forms in which `multihuman` reads predictions: images, and features."""
