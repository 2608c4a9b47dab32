"""DataFrames in, DataFrames out: user partitions, statistics and the pandas UDFs."""
