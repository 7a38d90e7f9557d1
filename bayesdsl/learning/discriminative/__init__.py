"""Fits a network to tell its class: the numerical side of `learn classifier`."""
