"""The time of every feature, from Python and from the command line, on small and large inputs.

No weight and no parameter was chosen on these inputs. Each time is a median, and is followed by
what the call found or made. Every answer is checked against the truth, and a wrong one fails the
run. A command's time includes the start of Python, loading the model and decoding the pictures,
and it is followed by the command's peak memory.
"""
