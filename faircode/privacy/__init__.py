"""Keeps the labels and decisions of a few people out of everything that is published."""
