"""Fitting the classifiers of the search for solids."""
