"""`checker explore`: the report's page on a live model, in which the user picks each step.

`server.py` takes the page's requests to a `Session`, and `view.py` answers them with HTML.
"""
