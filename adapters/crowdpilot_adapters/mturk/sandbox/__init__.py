"""A stand-in for Amazon Mechanical Turk: a moto backend, a local server and a simulated crowd.

Import the `moto` subpackage to register the backend. Nothing is imported here, because pytest and
the command line load this package whether or not moto is installed.
"""
