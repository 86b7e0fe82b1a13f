"""How work is cut up. No size depends on the number of threads, so no result does."""

# In nanoseconds of `Plan.row_cost`.
BETWEEN_INTERRUPTS = 5e7
WORTH_ACCELERATING = 1e5
WORTH_LANES = 4e5  # over feeding in place
BRIEF = 3e6  # the GIL may be held for so long

# Over the row pipeline, roughly.
BLOCK_SPEEDUP, LANE_SPEEDUP = 12, 4

CONVERTED_VALUES = 2**20
BLOCK_ROWS = 8192
SHORTEST_BLOCK = 64  # and 4 for each column: below that a block's O(m³) outweighs its gain
STRETCH_ROWS = 8192
ROUND_VALUES = 2**24  # threads wait for each other twice a round
WIDEST_IN_LANES = 300
WIDEST_UNROLLED = 17  # up to this m, a lean kernel is compiled for each
KEYED_RUN_ROWS = 2**17
ROWS_PER_KEYED_TERM = 48
RESERVED_ROWS = 2**16  # rings get room for this many rows at a time
SEGMENT_ROWS = 1024
LEAST_LINE_ROWS = 12  # in place; a draft takes longer to set up
LINE_ROUTE_ROWS = 2000
LINE_STRETCH_ROWS = 2**18
BRIEF_LINE_ROWS = 2**17
BRIEF_TIMED_ROWS = 2**13  # a time window's ring gets room for all of them
BRIEF_KEYED_ROWS = 2**12
COPIED_ROWS = 1024  # rings of so many rows, and 8 for each new one, are copied for a draft
