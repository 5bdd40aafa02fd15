"""Carrying a program's queries to members under masks."""
