"""Holds the steps that every source goes through once it is read, whatever its format."""
