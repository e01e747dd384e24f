"""RetroGen steps 1 and 2: induce an anchor from an artifact, then rebuild the research behind it."""
