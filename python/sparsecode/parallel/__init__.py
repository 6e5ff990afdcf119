"""Python threads, their affinity, and the chunks of Dask arrays."""
