"""The only compiled code: arrays in, arrays out.

Tables arrive in blocks of shape (blocks, columns, rows), so that every inner loop runs over adjacent rows
that fit the cache. Kernels are serial and release the GIL; `threads` spreads them over cores.
"""
