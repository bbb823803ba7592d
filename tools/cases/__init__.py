"""Families of test cases, one to a file. See record_cases.py."""
