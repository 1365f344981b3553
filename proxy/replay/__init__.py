"""Bill recorded traffic as it was sent, and as Leadrope would have sent it.

`inputs` finds the files, and `readers` turn them into recordings. The `replayer` bills each in one
of two ways: by the usage that an agent recorded (`sessions`), or else by taking it through the
pipeline to a stand-in provider (`simulation`). Both enter it in one `tally`.
"""
