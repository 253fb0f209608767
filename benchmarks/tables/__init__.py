"""Tables from file to model and back, against pandas and scikit-learn."""
