"""From a model and histories to ranked, explained lists."""
