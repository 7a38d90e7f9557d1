"""Whether data on the measured variables determine the effect of an action, and by what formula."""
