"""Parks's coherency filtering in plain Python and NumPy, to be read beside his thesis.

`windows` and `kdtree` are chapter 3, `coherency` and `clusters` are chapter 4, and `detector` joins
them. Options come from `Config.thesis()`. The tests hold the Rust stages against these.
"""
