"""MultiID-Bench. It shares the images, the networks and the feature files of the family above."""
