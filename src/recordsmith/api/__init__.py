"""The commands that can write report files, joined to those reports."""
