"""Prediction, which has one rule: the new data are further rows after those of the fit."""
