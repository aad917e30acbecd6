"""The tick (collect, infer, decide, admit, act) and the work site that runs beside it."""
