"""Delta tables and the Spark session that reads them."""
