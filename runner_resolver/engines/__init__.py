"""What an engine's release accepts, and what a job gives it. The engine's source is read, and never run.

An image names a revision (`revisions`), which is fetched (`repository`), read (`declarations`, with `python`)
and remembered (`cache`). That gives a `Parser`, to which `judge` holds each `Server` that a job starts
through a recipe (`recipes`) or a script (`scripts`).
"""
