"""The Table tab: the dataset's rows with their cluster labels."""
