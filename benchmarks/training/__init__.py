"""Training speed against scikit-learn, scikit-learn-intelex, Cyanure and glmnet."""
