"""Packs where there was an earlier pack: --like, --lock, and the guard of --overwrite."""
