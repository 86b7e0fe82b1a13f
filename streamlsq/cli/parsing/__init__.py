"""Files and pipes as people save them, as batches of typed columns. Both go the same way."""
