"""Each feature, on the command line and in Python, against plain pandas and scikit-learn."""
