"""Image classification, against a small convolutional network."""
