"""The default plan for each kind of search. No other part of a search knows its kind."""
