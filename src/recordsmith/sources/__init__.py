"""Lists the images, labels and splits of any input. `opening` leads through the steps."""
