"""Each way of storing a ground truth, with the predictions that go with it."""
