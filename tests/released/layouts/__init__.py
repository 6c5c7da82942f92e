"""Tiny datasets in every documented layout.

In a family's module, each public function without parameters is one case. It writes its files into
the current folder, and returns the arguments of `pack`. The cases in `CARVED` are also packed with
`--split`, which hashes the records' names.
"""
