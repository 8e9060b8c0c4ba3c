"""Simulation-based calibration: models with NumPy twins, and tests of their ranks."""
