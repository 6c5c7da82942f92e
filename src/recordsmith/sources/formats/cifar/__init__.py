"""CIFAR batches, binary or pickled."""
