"""Logs larger than memory: sorted on disk, cut into partitions, and counted on threads or on a Dask cluster."""
