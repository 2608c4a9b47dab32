"""Does content matter? The questions of Slaney's talk, put to one catalogue."""
