"""The fit of one feature, eight consecutive rows at a time, with no division between rows.

A block of rows is summed about the line as it stood before them (`algebra.line_sums`). Running
sums along the vector then give every row's fit. A block counts only if no sum has cancelled by
more than 16-fold, and otherwise is tried again shorter. The shortest is left to the pipeline.
"""
