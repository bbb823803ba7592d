"""Varied models, exported by real TensorFlow and run on Weir: `cargo xtask models [NAME...]`.

A model is a public function in families/. It writes a SavedModel or a frozen graph into the folder
that it is given, with a helper of exporting.py, and returns the runs to make of it, in order.
record.py notes TensorFlow's answers, and check.py compares Weir's with them in another process.
"""
