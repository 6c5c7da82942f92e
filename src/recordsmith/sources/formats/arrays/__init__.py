"""NumPy arrays, in .npy and .npz files."""
