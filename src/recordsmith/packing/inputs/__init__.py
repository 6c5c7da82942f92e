"""Turns the arguments of `pack` into a `Listing`: the sources, and the options for them."""
