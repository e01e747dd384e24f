"""RetroGen step 3: the hard gates, the four signals and the decision."""
