"""Rendering only: nothing here measures or judges."""
