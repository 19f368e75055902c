"""Reliability (Si et al. 2023): shift, bias, calibration and knowledge."""
