"""From the arguments of `pack` to a `Listing`: the sources, and the options that hold for them."""
