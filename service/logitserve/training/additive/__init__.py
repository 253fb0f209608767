"""Fitting curves and pairs: logistic regression on bins, under a penalty on roughness."""
