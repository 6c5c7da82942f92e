"""Settles what the values in masks stand for, once for all the sources."""
