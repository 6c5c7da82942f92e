"""Joins the commands that can write report files to those reports."""
