"""The one table reader: any format becomes a `Table`, its header a `Layout`, and its rows `Fragment`s."""
